#include "io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base.h"
#include "core/error.h"
#include "io/file.h"

void fdl_names_free(fdl_names *names)
{
    free(names->text);
    free(names->starts);
    *names = (fdl_names){0};
}

/* Appends "folder/name", or just the name if `folder` is NULL. */
static bool add_name(fdl_names *names, const char *folder, const char *name)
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

static void sort_from(fdl_names *names, int64_t first)
{
    if (names->count > first)
        qsort_r(names->starts + first, (size_t)(names->count - first), sizeof *names->starts,
                compare_names, names->text);
}

static bool is_litter(const char *name)
{
    static const char *const litter[] = {
        "__MACOSX",   "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information",
        "lost+found",
    };
    for (size_t i = 0; i < FDL_LENGTH(litter); i++) {
        if (strcmp(name, litter[i]) == 0)
            return true;
    }
    return name[0] == '.';
}

/* A broken link counts as a file, so that reading it reports the loss. */
static bool is_folder(DIR *parent, const struct dirent *entry)
{
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    struct stat info;
    return fstatat(dirfd(parent), entry->d_name, &info, 0) == 0 && S_ISDIR(info.st_mode);
}

typedef struct listing {
    bool with_path;
    fdl_name_filter filter; /* lists the files that pass it; NULL lists the folders */
    const void *context;
    fdl_names *names;
} listing;

static fdl_status read_entries(DIR *folder, const char *path, const listing *list, fdl_error *error)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno ? fdl_fail_errno(error, "read the folder") : FDL_OK;
        const bool wanted =
            !is_litter(entry->d_name) &&
            (list->filter ? list->filter(list->context, entry->d_name) && !is_folder(folder, entry)
                          : is_folder(folder, entry));
        if (wanted && !add_name(list->names, list->with_path ? path : NULL, entry->d_name))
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
    sort_from(list->names, first);
    return FDL_OK;
}

fdl_status fdl_folder_subfolders(const char *path, fdl_names *names, fdl_error *error)
{
    return list_folder(path, &(listing){.names = names}, error);
}

/* A link back to a folder above it would list the same files again and again. */
static fdl_status check_no_loop(const char *path, size_t top_length, fdl_error *error)
{
    char above[PATH_MAX + 1];
    struct stat self, ancestor;
    snprintf(above, sizeof above, "%s", path);
    if (stat(path, &self) != 0)
        return FDL_OK; /* listing it will say why */
    for (char *end = NULL; (end = strrchr(above, '/')) && end >= above + top_length;) {
        *end = '\0';
        if (stat(above, &ancestor) == 0 && ancestor.st_dev == self.st_dev &&
            ancestor.st_ino == self.st_ino)
            return fdl_fail(error, FDL_ERROR_DATA, "%s is a link back to %s", path, above);
    }
    return FDL_OK;
}

static fdl_status find_folders(const char *top, fdl_names *folders, fdl_error *error)
{
    for (int64_t i = 0; i < folders->count; i++) {
        char path[PATH_MAX + 1]; /* the list moves as it grows */
        snprintf(path, sizeof path, "%s", fdl_names_at(folders, i));
        FDL_TRY(check_no_loop(path, strlen(top), error));
        FDL_TRY(list_folder(path, &(listing){.with_path = true, .names = folders}, error));
    }
    sort_from(folders, 0);
    return FDL_OK;
}

fdl_status fdl_folder_files(const char *path, bool deep, fdl_name_filter filter,
                            const void *context, fdl_names *paths, fdl_error *error)
{
    fdl_names folders = {0};
    fdl_status status = add_name(&folders, NULL, path) ? FDL_OK : fdl_fail_memory(error);
    if (status == FDL_OK && deep)
        status = find_folders(path, &folders, error);
    for (int64_t i = 0; status == FDL_OK && i < folders.count; i++)
        status =
            list_folder(fdl_names_at(&folders, i), &(listing){true, filter, context, paths}, error);
    fdl_names_free(&folders);
    return status;
}
