#include "shard/format/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"
#include "shard/format/manifest.h"

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* LMDB's own tools leave a lock file beside a shard that they have opened. */
static bool is_dataset_file(const char *name)
{
    return strcmp(name, FDL_MANIFEST_FILE) == 0 ||
           fnmatch(FDL_SHARD_PREFIX "+([0-9])" FDL_SHARD_SUFFIX "?(-lock)", name, FNM_EXTMATCH) ==
               0;
}

static const char *next_name(DIR *folder)
{
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

static void remove_dataset_files(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const char *name = NULL; (name = next_name(folder));) {
        if (is_dataset_file(name))
            unlinkat(dirfd(folder), name, 0);
    }
    closedir(folder);
}

static void remove_dataset(const char *path)
{
    remove_dataset_files(path);
    rmdir(path);
}

static fdl_status check_replaceable(const fdl_staging *self, DIR *folder, const char *name,
                                    fdl_error *error)
{
    errno = 0;
    const bool is_dataset = fdl_manifest_exists(self->destination);
    if (!is_dataset && errno != 0 && errno != ENOENT)
        return fdl_fail_errno(error, "tell whether it is a Feedline dataset");
    if (!is_dataset)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it exists and is not a Feedline dataset, so it is never replaced");
    if (!self->replace)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "a dataset already exists there; to replace it, use --force (in C, the "
                        "option `replace`)");
    for (; name; name = next_name(folder)) {
        if (!is_dataset_file(name))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "replacing it would lose '%s', which is no part of the dataset", name);
    }
    return FDL_OK;
}

/* The destination folder is replaced by a rename, even if it is empty. */
static fdl_status check_renamable(const fdl_staging *self, DIR *folder, fdl_error *error)
{
    struct stat info, other;
    if (fstat(dirfd(folder), &info) != 0)
        return fdl_fail_errno(error, "examine the folder");
    if (stat(self->parent, &other) == 0 && info.st_dev != other.st_dev)
        return fdl_fail(error, FDL_ERROR_DATA, "it is a mount point; name a folder inside it");
    if (stat(".", &other) == 0 && info.st_dev == other.st_dev && info.st_ino == other.st_ino)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it is the working folder, which would vanish; start from another");
    return FDL_OK;
}

static fdl_status check_destination(const fdl_staging *self, bool *occupied, fdl_error *error)
{
    *occupied = false;
    if (lstat(self->destination, &(struct stat){0}) != 0 && errno == ENOENT)
        return FDL_OK;
    DIR *folder = opendir(self->destination);
    if (!folder)
        return errno == ENOENT ? fdl_fail(error, FDL_ERROR_DATA, "it is a link that leads nowhere")
                               : fdl_fail_errno(error, "use it as a folder");
    const char *name = next_name(folder);
    *occupied = name != NULL;
    fdl_status status = name ? check_replaceable(self, folder, name, error) : FDL_OK;
    if (status == FDL_OK)
        status = check_renamable(self, folder, error);
    closedir(folder);
    return status;
}

/* Links are followed, so that a link to the old dataset leads to the new one afterwards. */
static fdl_status resolve(fdl_staging *self, const char *destination, fdl_error *error)
{
    char for_parent[PATH_MAX], for_name[PATH_MAX];
    if (!realpath(destination, for_parent) &&
        (!destination[0] || snprintf(for_parent, PATH_MAX, "%s", destination) >= PATH_MAX))
        return fdl_fail_errno(error, "use the path");
    const char *name = basename(memcpy(for_name, for_parent, strlen(for_parent) + 1));
    if (!realpath(dirname(for_parent), self->parent))
        return fdl_fail_errno(error, "find the folder above it");
    if (snprintf(self->destination, PATH_MAX, "%s/%s", self->parent, name) >= PATH_MAX ||
        snprintf(self->folder, PATH_MAX, "%s/.%s.partial", self->parent, name) >= PATH_MAX)
        return fdl_fail(error, FDL_ERROR_USAGE, "the path is too long");
    return FDL_OK;
}

/* On a file system without locks, the folder is known to be unused only if this process just
 * created it. The inodes are compared because the previous lock holder may have renamed the folder
 * since it was opened here. */
static bool try_lock(const fdl_staging *self, bool just_made)
{
    if (flock(self->lock, LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || !just_made))
        return false;
    struct stat locked, named;
    return fstat(self->lock, &locked) == 0 && stat(self->folder, &named) == 0 &&
           locked.st_ino == named.st_ino;
}

fdl_status fdl_staging_open(fdl_staging *staging, const char *destination, bool replace,
                            fdl_error *error)
{
    staging->replace = replace;
    FDL_TRY(resolve(staging, destination, error));
    FDL_TRY(check_destination(staging, &(bool){false}, error));
    const bool just_made = mkdir(staging->folder, 0777) == 0;
    if (!just_made && errno != EEXIST)
        return fdl_fail_errno(error, "make a folder beside it");
    staging->lock = open_folder(staging->folder);
    if (staging->lock < 0)
        return fdl_fail_errno(error, "open the hidden folder beside it");
    staging->held = try_lock(staging, just_made);
    if (!staging->held) {
        close(staging->lock);
        return fdl_fail(error, FDL_ERROR_DATA,
                        "another writer is at work on it; if none is, remove %s", staging->folder);
    }
    remove_dataset_files(staging->folder);
    return FDL_OK;
}

/* Syncs the rename before the old dataset is deleted, so that a machine crash cannot undo it. */
static void sync_parent(const fdl_staging *self)
{
    const int parent = open_folder(self->parent);
    if (parent < 0)
        return;
    fsync(parent);
    close(parent);
}

/* For file systems that cannot exchange two names, such as NFS. */
static fdl_status replace_in_two_steps(const fdl_staging *self, fdl_error *error)
{
    char backup[PATH_MAX + sizeof ".old"];
    snprintf(backup, sizeof backup, "%s.old", self->folder);
    remove_dataset(backup);
    if (rename(self->destination, backup) != 0)
        return fdl_fail_errno(error, "move the old dataset aside");
    if (rename(self->folder, self->destination) != 0) {
        const fdl_status status = fdl_fail_errno(error, "put the dataset in place");
        rename(backup, self->destination);
        return status;
    }
    sync_parent(self);
    remove_dataset(backup);
    return FDL_OK;
}

/* The exchange gives the old dataset the hidden name. So the old dataset is locked against other
 * writers until it has been deleted. */
static fdl_status replace_dataset(const fdl_staging *self, fdl_error *error)
{
    const int old = open_folder(self->destination);
    if (old < 0)
        return fdl_fail_errno(error, "open the old dataset");
    flock(old, LOCK_EX | LOCK_NB);
    fdl_status status = FDL_OK;
    if (renameat2(AT_FDCWD, self->folder, AT_FDCWD, self->destination, RENAME_EXCHANGE) == 0) {
        sync_parent(self);
        remove_dataset(self->folder);
    } else if (errno == EINVAL || errno == ENOSYS) {
        status = replace_in_two_steps(self, error);
    } else {
        status = fdl_fail_errno(error, "replace the old dataset");
    }
    close(old);
    return status;
}

fdl_status fdl_staging_publish(fdl_staging *staging, fdl_error *error)
{
    bool occupied = false;
    FDL_TRY(check_destination(staging, &occupied, error));
    if (fsync(staging->lock) != 0 && errno != EINVAL)
        return fdl_fail_errno(error, "write the folder");
    if (occupied)
        FDL_TRY(replace_dataset(staging, error));
    else if (rename(staging->folder, staging->destination) == 0)
        sync_parent(staging);
    else
        return fdl_fail_errno(error, "put the dataset in place");
    staging->held = false;
    close(staging->lock);
    return FDL_OK;
}

void fdl_staging_close(fdl_staging *staging)
{
    if (!staging->held)
        return;
    remove_dataset(staging->folder);
    staging->held = false;
    close(staging->lock);
}
