#include "io/allowed_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef SYS_openat2
#include <linux/openat2.h>
#endif

#include "core/environment.h"
#include "core/error.h"

typedef struct fdl_allowed_prefix {
    const struct fdl_allowed_prefix *next;
    char text[];
} allowed_prefix;

fdl_status fdl_real_folder(const char *path, fdl_arena *arena, const char **real, fdl_error *error)
{
    char folder[PATH_MAX + 1];
    struct stat info;
    if (!realpath(path, folder) || stat(folder, &info) != 0)
        return fdl_fail_within(error, fdl_fail_errno(error, "find the folder"), "%s: ", path);
    if (!S_ISDIR(info.st_mode))
        return fdl_fail(error, FDL_ERROR_USAGE, "%s is not a folder", path);
    if (folder[1])
        memcpy(strchr(folder, '\0'), "/", 2);
    *real = fdl_arena_text(arena, folder);
    return *real ? FDL_OK : fdl_fail_memory(error);
}

/* Allows the paths that begin with the first `length` bytes of `start`, followed by `rest`. */
static fdl_status allow_prefix(fdl_allowed_folders *allowed, const char *start, size_t length,
                               const char *rest, fdl_arena *arena, fdl_error *error)
{
    allowed_prefix *prefix = fdl_arena_alloc(arena, sizeof *prefix + length + strlen(rest) + 1);
    if (!prefix)
        return fdl_fail_memory(error);
    memcpy(mempcpy(prefix->text, start, length), rest, strlen(rest) + 1);
    prefix->next = allowed->prefixes;
    allowed->prefixes = prefix;
    return FDL_OK;
}

/* A snapshot is CACHE/datasets--OWNER--NAME/snapshots/REVISION. Its links lead to the `blobs`
 * folder beside `snapshots`, and from there perhaps to CACHE/blobs. The paths of these two blob
 * folders are not resolved, so a download that imitates this layout cannot make them links to
 * somewhere else. */
fdl_status fdl_allow_folder(fdl_allowed_folders *allowed, const char *real, fdl_arena *arena,
                            fdl_error *error)
{
    FDL_TRY(allow_prefix(allowed, real, strlen(real), "", arena, error));
    const char *repository = strstr(real, "/datasets--");
    const char *snapshots = repository ? strchr(repository + 1, '/') : NULL;
    if (!snapshots || strncmp(snapshots, "/snapshots/", strlen("/snapshots/")) != 0)
        return FDL_OK;
    FDL_TRY(allow_prefix(allowed, real, (size_t)(snapshots - real), "/blobs/", arena, error));
    return allow_prefix(allowed, real, (size_t)(repository - real), "/blobs/", arena, error);
}

/* Returns the folder that an environment variable names, or `parent`/`name` if it is not set. */
static fdl_text folder_from(const char *variable, const char *parent, const char *name)
{
    fdl_text fallback;
    fdl_text_set(&fallback, "%s/%s", parent, name);
    return fdl_getenv_path(variable, fallback.chars);
}

/* Allows the paths in `folder` that begin with `start`. A folder that does not exist is skipped. */
static fdl_status allow_within(fdl_allowed_folders *allowed, const char *folder, const char *start,
                               fdl_arena *arena, fdl_error *error)
{
    const char *real = NULL;
    const fdl_status status = fdl_real_folder(folder, arena, &real, NULL);
    if (status == FDL_ERROR_SYSTEM)
        return fdl_fail_memory(error);
    return real ? allow_prefix(allowed, real, strlen(real), start, arena, error) : FDL_OK;
}

/* HF_HOME holds the user's access token, and people often set all these variables to the same
 * folder. So only the subfolders that hold dataset files are allowed. */
fdl_status fdl_allow_hugging_face_cache(fdl_allowed_folders *allowed, fdl_arena *arena,
                                        fdl_error *error)
{
    const fdl_text caches = fdl_getenv_path("XDG_CACHE_HOME", "~/.cache");
    const fdl_text home = folder_from("HF_HOME", caches.chars, "huggingface");
    const fdl_text hub = fdl_getenv_path(
        "HF_HUB_CACHE", folder_from("HUGGINGFACE_HUB_CACHE", home.chars, "hub").chars);
    const fdl_text downloads =
        folder_from("HF_DATASETS_DOWNLOADED_DATASETS_PATH",
                    folder_from("HF_DATASETS_CACHE", home.chars, "datasets").chars, "downloads");
    const fdl_text extracted =
        folder_from("HF_DATASETS_EXTRACTED_DATASETS_PATH", downloads.chars, "extracted");
    FDL_TRY(allow_within(allowed, hub.chars, "datasets--", arena, error));
    FDL_TRY(allow_within(allowed, hub.chars, "blobs/", arena, error));
    FDL_TRY(allow_within(allowed, downloads.chars, "", arena, error));
    return allow_within(allowed, extracted.chars, "", arena, error);
}

static bool has_allowed_prefix(const fdl_allowed_folders *allowed, const char *path)
{
    for (const allowed_prefix *prefix = allowed->prefixes; prefix; prefix = prefix->next) {
        if (strncmp(path, prefix->text, strlen(prefix->text)) == 0)
            return true;
    }
    return false;
}

/* Finds the first link in `path` that lies in an allowed folder and leads outside all of them.
 * Returns the length of the link's own path, or 0 if there is no such link. `target` receives the
 * link's real target, with a slash added. */
static int find_link_out(const fdl_allowed_folders *allowed, const char *path,
                         char target[PATH_MAX + 1])
{
    bool was_inside = has_allowed_prefix(allowed, "/");
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char part[PATH_MAX];
        struct stat info;
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (!realpath(part, target) || lstat(part, &info) != 0)
            return 0;
        memcpy(strchr(target, '\0'), "/", 2);
        const bool is_inside = has_allowed_prefix(allowed, target);
        if (was_inside && !is_inside && S_ISLNK(info.st_mode))
            return (int)(end - path);
        was_inside = is_inside;
    }
    return 0;
}

fdl_text fdl_folder_to_allow(const fdl_allowed_folders *allowed, const char *path)
{
    char real[PATH_MAX], target[PATH_MAX + 1];
    fdl_text folder = {""};
    if (!realpath(path, real))
        return folder;
    const bool is_in_target =
        find_link_out(allowed, path, target) > 0 && strncmp(real, target, strlen(target)) == 0;
    const size_t length = is_in_target ? strlen(target) : (size_t)(strrchr(real, '/') + 1 - real);
    fdl_text_set(&folder, "%.*s", (int)length, real);
    return folder;
}

/* Returns -1 if the path contains a link, or if the kernel is older than 5.6. */
static int open_without_links(const char *path)
{
#ifdef SYS_openat2
    const struct open_how how = {.flags = FDL_FILE_OPEN_FLAGS, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
#else
    return -1;
#endif
}

/* Most paths contain neither `..` nor a link. For those, the check costs no extra system call. */
fdl_status fdl_allowed_open(const fdl_allowed_folders *allowed, fdl_file *file, const char *path,
                            fdl_error *error)
{
    const bool looks_inside = has_allowed_prefix(allowed, path) && !strstr(path, "/..");
    const int descriptor = looks_inside ? open_without_links(path) : -1;
    if (descriptor >= 0)
        return fdl_file_adopt(file, descriptor, error);
    /* For a missing file, glibc fills in the real path up to the missing component. A path outside
     * the allowed folders is refused whether or not it exists, so that the message does not reveal
     * which files exist there. */
    char real[PATH_MAX + 1];
    real[0] = '\0';
    const bool exists = realpath(path, real) != NULL;
    if (!exists && (errno != ENOENT || !real[0] || has_allowed_prefix(allowed, real)))
        return fdl_fail_errno(error, "open the file");
    if (has_allowed_prefix(allowed, real))
        return fdl_file_open(file, real, error);
    char target[PATH_MAX + 1];
    const int link_length = find_link_out(allowed, path, target);
    if (link_length == 0)
        return fdl_fail(error, FDL_END, "it leads to %s", real);
    if (!path[link_length])
        return fdl_fail(error, FDL_END, "it is a link that leads to %s", real);
    return fdl_fail(error, FDL_END, "the link %.*s leads to %s", link_length, path, target);
}
