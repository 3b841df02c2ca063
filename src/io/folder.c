#include "io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "io/file.h"

void fdl_names_free(fdl_names *names)
{
    free(names->text);
    free(names->starts);
    *names = (fdl_names){0};
}

bool fdl_names_add(fdl_names *names, const char *folder, const char *name)
{
    const size_t size = (folder ? strlen(folder) + 1 : 0) + strlen(name) + 1;
    if (names->text_size + size > names->text_capacity) {
        const size_t capacity = 2 * (names->text_size + size);
        char *text = realloc(names->text, capacity);
        if (!text)
            return false;
        names->text = text;
        names->text_capacity = capacity;
    }
    if (names->count == names->capacity) {
        const int64_t capacity = 2 * names->count + 64;
        size_t *starts = reallocarray(names->starts, (size_t)capacity, sizeof *starts);
        if (!starts)
            return false;
        names->starts = starts;
        names->capacity = capacity;
    }
    snprintf(names->text + names->text_size, size, "%s%s%s", folder ? folder : "",
             folder ? "/" : "", name);
    names->starts[names->count++] = names->text_size;
    names->text_size += size;
    return true;
}

static int compare_names(const void *a, const void *b, void *text)
{
    return strcmp((char *)text + *(const size_t *)a, (char *)text + *(const size_t *)b);
}

void fdl_names_sort(fdl_names *names, int64_t first)
{
    if (names->count > first)
        qsort_r(names->starts + first, (size_t)(names->count - first), sizeof *names->starts,
                compare_names, names->text);
}

int fdl_compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool fdl_name_is_ignored(const char *name)
{
    static const char *const ignored[] = {
        "__MACOSX",   "__pycache__", "@eaDir",      "$RECYCLE.BIN", "System Volume Information",
        "lost+found", "Thumbs.db",   "desktop.ini",
    };
    for (size_t i = 0; i < FDL_LENGTH(ignored); i++) {
        if (strcmp(name, ignored[i]) == 0)
            return true;
    }
    return name[0] == '.';
}

typedef enum entry_kind {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_BROKEN_LINK, /* errno says why */
} entry_kind;

static entry_kind kind_of(DIR *parent, const struct dirent *entry)
{
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR ? ENTRY_FOLDER : ENTRY_FILE;
    struct stat info;
    if (fstatat(dirfd(parent), entry->d_name, &info, 0) != 0)
        return ENTRY_BROKEN_LINK;
    return S_ISDIR(info.st_mode) ? ENTRY_FOLDER : ENTRY_FILE;
}

static fdl_status fail_broken_link(DIR *parent, const char *name, fdl_error *error)
{
    const int cause = errno;
    char target[PATH_MAX] = {0};
    if (readlinkat(dirfd(parent), name, target, sizeof target - 1) < 0)
        return fdl_fail_within(error, fdl_fail_errno(error, "examine it"), "'%s': ", name);
    return fdl_fail(error, FDL_ERROR_DATA,
                    "'%s' is a link to %s, which %s; it may stand for a folder, so repair or "
                    "remove it",
                    name, target,
                    cause == ELOOP    ? "leads in a circle"
                    : cause == ENOENT ? "does not exist"
                                      : "cannot be reached");
}

typedef struct listing {
    bool lists_folders, with_path;
    /* Selects files; when listing folders, it selects the broken links to ignore. */
    fdl_name_filter is_file;
    void *context;
    fdl_names *names;
} listing;

static bool names_a_file(const listing *list, const char *name)
{
    return list->is_file && list->is_file(list->context, name);
}

static fdl_status read_entries(DIR *folder, const char *path, const listing *list, fdl_error *error)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno ? fdl_fail_errno(error, "read the folder") : FDL_OK;
        const char *name = entry->d_name;
        if (fdl_name_is_ignored(name))
            continue;
        const entry_kind kind = kind_of(folder, entry);
        if (list->lists_folders && kind == ENTRY_BROKEN_LINK && !names_a_file(list, name))
            return fail_broken_link(folder, name, error);
        const bool wanted = list->lists_folders ? kind == ENTRY_FOLDER
                                                : kind != ENTRY_FOLDER && names_a_file(list, name);
        if (wanted && !fdl_names_add(list->names, list->with_path ? path : NULL, name))
            return fdl_fail_memory(error);
    }
}

static fdl_status list_folder(const char *path, const listing *list, fdl_error *error)
{
    const int64_t first = list->names->count;
    DIR *folder = opendir(path);
    const fdl_status status =
        folder ? read_entries(folder, path, list, error) : fdl_fail_errno(error, "open the folder");
    if (folder)
        closedir(folder);
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "%s: ", path);
    fdl_names_sort(list->names, first);
    return FDL_OK;
}

fdl_status fdl_folder_subfolders(const char *path, fdl_name_filter is_file, void *context,
                                 fdl_names *names, fdl_error *error)
{
    const listing list = {
        .lists_folders = true, .is_file = is_file, .context = context, .names = names};
    return list_folder(path, &list, error);
}

/* Whether `inner` is `outer` or lies below it. Both are real paths. */
static bool lies_within(const char *inner, const char *outer)
{
    const size_t length = strcmp(outer, "/") == 0 ? 0 : strlen(outer);
    return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || inner[length] == '\0');
}

/* Refuses a link whose target contains any folder on the way to the link, from the top folder's
 * parent down. Following such a link would list the same files forever. */
static fdl_status check_no_loop(const char *path, size_t top_length, fdl_error *error)
{
    char target[PATH_MAX], above[PATH_MAX + 1], real[PATH_MAX];
    struct stat info;
    if (lstat(path, &info) != 0 || !S_ISLNK(info.st_mode) || !realpath(path, target))
        return FDL_OK; /* if the path is unreachable, listing it will report why */
    snprintf(above, sizeof above, "%s", path);
    for (char *end = NULL; strlen(above) >= top_length && (end = strrchr(above, '/'));) {
        *end = '\0';
        if (realpath(above, real) && lies_within(real, target))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "%s is a link back to %s, so the folders would never end; remove it",
                            path, target);
    }
    return FDL_OK;
}

static bool has_extension(void *context, const char *name)
{
    return strchr(name, '.') != NULL;
}

static fdl_status find_folders(const char *top, fdl_names *folders, fdl_error *error)
{
    const listing list = {
        .lists_folders = true, .with_path = true, .is_file = has_extension, .names = folders};
    for (int64_t i = 0; i < folders->count; i++) {
        char path[PATH_MAX + 1]; /* a copy, because the list is reallocated as it grows */
        snprintf(path, sizeof path, "%s", fdl_names_at(folders, i));
        FDL_TRY(check_no_loop(path, strlen(top), error));
        FDL_TRY(list_folder(path, &list, error));
    }
    fdl_names_sort(folders, 0);
    return FDL_OK;
}

fdl_status fdl_folder_files(const char *path, bool deep, fdl_name_filter filter, void *context,
                            fdl_names *paths, fdl_error *error)
{
    const listing list = {.with_path = true, .is_file = filter, .context = context, .names = paths};
    fdl_names folders = {0};
    fdl_status status = fdl_names_add(&folders, NULL, path) ? FDL_OK : fdl_fail_memory(error);
    if (status == FDL_OK && deep)
        status = find_folders(path, &folders, error);
    for (int64_t i = 0; status == FDL_OK && i < folders.count; i++)
        status = list_folder(fdl_names_at(&folders, i), &list, error);
    fdl_names_free(&folders);
    return status;
}

fdl_status fdl_folder_make_parents(const char *path, fdl_error *error)
{
    char *folder = strdup(path);
    if (!folder)
        return fdl_fail_memory(error);
    fdl_status status = FDL_OK;
    for (char *end = folder + strspn(folder, "/"); status == FDL_OK;) {
        end += strcspn(end, "/");
        char *next = end + strspn(end, "/");
        if (!*next)
            break;
        *end = '\0';
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            status =
                fdl_fail_within(error, fdl_fail_errno(error, "make the folder"), "%s: ", folder);
        *end = '/';
        end = next;
    }
    free(folder);
    return status;
}
