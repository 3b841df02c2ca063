#include "io/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io/file.h"

#define BEGINNING "[{\"ph\":\"M\",\"name\":\"feedline\",\"pid\":0,\"tid\":0,\"args\":{}}"
#define END "\n]"

/* The bytes of the file that are locked. A writer locks the first during each write. Every writer
 * that has joined holds a shared lock on the second. */
enum {
    WRITE_LOCK_BYTE,
    JOINED_LOCK_BYTE,
};

enum {
    MAX_FILE_SIZE = 1 << 30,
};

static fdl_status write_at(int file, off_t offset, const char *text, size_t size, fdl_error *error)
{
    const struct iovec parts[] = {{(void *)text, size}, {END, strlen(END)}};
    errno = ENOSPC; /* a short write does not set errno */
    if (pwritev(file, parts, 2, offset) == (ssize_t)(size + strlen(END)))
        return FDL_OK;
    const fdl_status status = fdl_fail_errno(error, "write the file");
    if (offset > 0 && ftruncate(file, offset) == 0)
        pwritev(file, parts + 1, 1, offset);
    return status;
}

fdl_status fdl_trace_file_open(const char *path, int *file, fdl_error *error)
{
    struct stat info;
    *file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (*file < 0 || fstat(*file, &info) != 0)
        return fdl_fail_errno(error, "open the file");
    if (!S_ISREG(info.st_mode))
        return fdl_fail(error, FDL_ERROR_USAGE, "it is not a regular file");
    char start[sizeof BEGINNING - 1];
    const ssize_t size = pread(*file, start, sizeof start, 0);
    if (size < 0 || memcmp(start, BEGINNING, (size_t)size) != 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it exists, and is not a trace; name another file");
    return FDL_OK;
}

fdl_status fdl_trace_file_join(int file, fdl_error *error)
{
    if (!fdl_lock_byte(file, F_OFD_SETLKW, F_WRLCK, WRITE_LOCK_BYTE))
        return fdl_fail_errno(error, "lock the file");
    fdl_status status = FDL_OK;
    if (fdl_lock_byte(file, F_OFD_SETLK, F_WRLCK, JOINED_LOCK_BYTE))
        status = ftruncate(file, 0) == 0 ? write_at(file, 0, BEGINNING, strlen(BEGINNING), error)
                                         : fdl_fail_errno(error, "empty the file");
    fdl_lock_byte(file, F_OFD_SETLK, F_RDLCK, JOINED_LOCK_BYTE);
    fdl_lock_byte(file, F_OFD_SETLK, F_UNLCK, WRITE_LOCK_BYTE);
    return status;
}

fdl_status fdl_trace_file_append(int file, const char *events, size_t size, fdl_error *error)
{
    struct stat info;
    fdl_status status = FDL_OK;
    if (!fdl_lock_byte(file, F_OFD_SETLKW, F_WRLCK, WRITE_LOCK_BYTE) || fstat(file, &info) != 0)
        status = fdl_fail_errno(error, "lock the file");
    else if (info.st_size > MAX_FILE_SIZE)
        status = fdl_fail(error, FDL_ERROR_DATA, "it has reached 1 GiB");
    else
        status = write_at(file, info.st_size - (off_t)strlen(END), events, size, error);
    fdl_lock_byte(file, F_OFD_SETLK, F_UNLCK, WRITE_LOCK_BYTE);
    return status;
}
