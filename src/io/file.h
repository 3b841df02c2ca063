/* Reading and writing files. Messages leave out the path, which the caller knows how to present. */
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

/* Refuses all but regular files, since a pipe or a device could block for ever. */
fdl_status fdl_file_open(fdl_file *file, const char *path, fdl_error *error);

/* The same for a descriptor that was opened with FDL_FILE_OPEN_FLAGS. It is closed on failure. */
fdl_status fdl_file_adopt(fdl_file *file, int descriptor, fdl_error *error);

/* Reads the next `size` bytes, all of which must be there. */
fdl_status fdl_file_read(const fdl_file *file, void *bytes, size_t size, fdl_error *error);

/* The same at an offset. */
fdl_status fdl_read_at(int descriptor, int64_t offset, void *bytes, size_t size, fdl_error *error);

/* Asks the kernel to start reading these bytes. */
void fdl_file_prefetch(int descriptor, int64_t offset, int64_t size);

fdl_status fdl_write_all(int descriptor, const void *bytes, size_t size, fdl_error *error);

/* Locks or unlocks one byte, by fcntl()'s command and type. False, with errno, if it cannot. */
bool fdl_lock_byte(int descriptor, int command, int type, int64_t byte);

void fdl_file_close(const fdl_file *file);

/* "cannot <action>: <errno's text>". Running out of descriptors or memory is not the data's fault,
 * so `on_error` never skips a good sample for it. */
fdl_status fdl_fail_errno(fdl_error *error, const char *action);

#endif
