#include "io/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"

#define TEMPORARY_SIZE (PATH_MAX + 32)

static fdl_status write_durably(int file, const char *bytes, size_t size, fdl_error *error)
{
    FDL_TRY(fdl_write_all(file, bytes, size, error));
    return fsync(file) == 0 ? FDL_OK : fdl_fail_errno(error, "write the file");
}

/* A rename survives a power cut only after the folder has been synced too. */
static void sync_folder_of(char *path)
{
    const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    fsync(folder);
    close(folder);
}

/* Opens and locks the temporary file with the default name. Reusing that name cleans up after a
 * writer that was killed. Returns -1 if the file cannot be locked or does not belong to this
 * user. */
static int lock_default_temporary(const char *temporary)
{
    const int file =
        open(temporary, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (file < 0)
        return -1;
    struct stat opened, named;
    const bool locked = flock(file, LOCK_EX | LOCK_NB) == 0, busy = !locked && errno == EWOULDBLOCK;
    const bool is_ours = !busy && fstat(file, &opened) == 0 && lstat(temporary, &named) == 0 &&
                         opened.st_ino == named.st_ino && opened.st_nlink == 1 &&
                         opened.st_uid == geteuid();
    if (is_ours && locked && ftruncate(file, 0) == 0)
        return file;
    if (is_ours && opened.st_size == 0) /* for example, on a file system without locks */
        unlink(temporary);
    close(file);
    return -1;
}

static fdl_status create_temporary(const char *target, char *temporary, int *file, fdl_error *error)
{
    snprintf(temporary, TEMPORARY_SIZE, "%s.feedline.tmp", target);
    if ((*file = lock_default_temporary(temporary)) >= 0)
        return FDL_OK;
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return fdl_fail_errno(error, "name a temporary file");
    snprintf(temporary, TEMPORARY_SIZE, "%s.%016" PRIx64 ".tmp", target, unique);
    *file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *file >= 0 ? FDL_OK : fdl_fail_errno(error, "create the file");
}

fdl_status fdl_file_replace(const char *path, const void *bytes, size_t size, fdl_error *error)
{
    /* A link's target is replaced, not the link. A device or a pipe is never replaced. */
    char resolved[PATH_MAX], temporary[TEMPORARY_SIZE];
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return fdl_fail(error, FDL_ERROR_USAGE, "it is not a regular file");
    const char *target = realpath(path, resolved) ? resolved : path;

    int file = -1;
    FDL_TRY(create_temporary(target, temporary, &file, error));
    fdl_status status = write_durably(file, bytes, size, error);
    if (status == FDL_OK && rename(temporary, target) != 0)
        status = fdl_fail_errno(error, "replace the file");
    if (status == FDL_OK)
        sync_folder_of(temporary);
    else
        unlink(temporary);
    close(file); /* last, because closing releases the lock */
    return status;
}
