/* Reading and writing files. Error messages omit the path, which the caller adds. */
#ifndef FDL_IO_FILE_H
#define FDL_IO_FILE_H

#include <fcntl.h>
#include <feedline/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FDL_FILE_OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

typedef struct fdl_file {
    int descriptor; /* closed on exec */
    size_t size;
} fdl_file;

/* Refuses anything but a regular file, because a pipe or a device could block forever. */
fdl_status fdl_file_open(fdl_file *file, const char *path, fdl_error *error);

/* Like fdl_file_open(), for a descriptor that was opened with FDL_FILE_OPEN_FLAGS. On failure, the
 * descriptor is closed. */
fdl_status fdl_file_adopt(fdl_file *file, int descriptor, fdl_error *error);

/* Reads the next `size` bytes. Fails if the file ends first. */
fdl_status fdl_file_read(const fdl_file *file, void *bytes, size_t size, fdl_error *error);

/* Reads `size` bytes at `offset`. Fails if the file ends first. */
fdl_status fdl_read_at(int descriptor, int64_t offset, void *bytes, size_t size, fdl_error *error);

/* Asks the kernel to start reading these bytes. */
void fdl_file_prefetch(int descriptor, int64_t offset, int64_t size);

fdl_status fdl_write_all(int descriptor, const void *bytes, size_t size, fdl_error *error);

/* Locks or unlocks one byte. `command` and `type` are those of fcntl(). On failure, returns false
 * and sets errno. */
bool fdl_lock_byte(int descriptor, int command, int type, int64_t byte);

void fdl_file_close(const fdl_file *file);

/* Fails with the message "cannot <action>: <errno's text>". Running out of descriptors or memory is
 * a system error and not a data error, so that `on_error` never skips a good sample because of
 * it. */
fdl_status fdl_fail_errno(fdl_error *error, const char *action);

#endif
