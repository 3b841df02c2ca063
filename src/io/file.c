#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"

enum {
    /* The kernel truncates a request to the device's readahead size, which is rarely below this. */
    MAX_PREFETCH_REQUEST = 128 << 10,
};

fdl_status fdl_fail_errno(fdl_error *error, const char *action)
{
    const bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    return fdl_fail(error, exhausted ? FDL_ERROR_SYSTEM : FDL_ERROR_DATA, "cannot %s: %s", action,
                    strerror(errno));
}

fdl_status fdl_file_open(fdl_file *file, const char *path, fdl_error *error)
{
    file->descriptor = TEMP_FAILURE_RETRY(open(path, FDL_FILE_OPEN_FLAGS));
    if (file->descriptor < 0)
        return fdl_fail_errno(error, "open the file");
    return fdl_file_adopt(file, file->descriptor, error);
}

fdl_status fdl_file_adopt(fdl_file *file, int descriptor, fdl_error *error)
{
    file->descriptor = descriptor;
    struct stat info;
    fdl_status status = FDL_OK;
    if (fstat(file->descriptor, &info) != 0)
        status = fdl_fail_errno(error, "examine the file");
    else if (!S_ISREG(info.st_mode))
        status = fdl_fail(error, FDL_ERROR_DATA, "it is %s",
                          S_ISDIR(info.st_mode) ? "a folder, not a file" : "not a regular file");
    else
        file->size = (size_t)info.st_size;
    if (status != FDL_OK)
        fdl_file_close(file);
    return status;
}

fdl_status fdl_file_read(const fdl_file *file, void *bytes, size_t size, fdl_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(read(file->descriptor, (char *)bytes + done, size - done));
        if (count < 0)
            return fdl_fail_errno(error, "read the file");
        if (count == 0)
            return fdl_fail(error, FDL_ERROR_DATA, "the file shrank while it was being read");
        done += (size_t)count;
    }
    return FDL_OK;
}

fdl_status fdl_read_at(int descriptor, int64_t offset, void *bytes, size_t size, fdl_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = TEMP_FAILURE_RETRY(
            pread(descriptor, (char *)bytes + done, size - done, offset + (int64_t)done));
        if (count < 0)
            return fdl_fail_errno(error, "read the file");
        if (count == 0)
            return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off");
        done += (size_t)count;
    }
    return FDL_OK;
}

void fdl_file_prefetch(int descriptor, int64_t offset, int64_t size)
{
    for (int64_t done = 0; done < size; done += MAX_PREFETCH_REQUEST)
        posix_fadvise(descriptor, offset + done, FDL_MIN(size - done, MAX_PREFETCH_REQUEST),
                      POSIX_FADV_WILLNEED);
}

fdl_status fdl_write_all(int descriptor, const void *bytes, size_t size, fdl_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes + done, size - done));
        if (count < 0)
            return fdl_fail_errno(error, "write the file");
        done += (size_t)count;
    }
    return FDL_OK;
}

bool fdl_lock_byte(int descriptor, int command, int type, int64_t byte)
{
    const struct flock lock = {.l_type = (short)type, .l_start = byte, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(descriptor, command, &lock)) == 0;
}

void fdl_file_close(const fdl_file *file)
{
    close(file->descriptor);
}
