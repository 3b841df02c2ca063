/* Opening files for reading. Messages leave out the path, which the caller knows how to present. */
#ifndef FDL_IO_FILE_H
#define FDL_IO_FILE_H

#include <feedline/status.h>
#include <stddef.h>

typedef struct fdl_file {
    int descriptor; /* closed on exec */
    size_t size;
} fdl_file;

/* Refuses all but regular files, since a pipe or a device could block for ever. */
fdl_status fdl_file_open(fdl_file *file, const char *path, fdl_error *error);

/* Reads the next `size` bytes, all of which must be there. */
fdl_status fdl_file_read(const fdl_file *file, void *bytes, size_t size, fdl_error *error);

void fdl_file_close(const fdl_file *file);

/* "cannot <action>: <errno's text>". Running out of descriptors or memory is not the data's fault,
 * so `on_error` never skips a good sample for it. */
fdl_status fdl_fail_errno(fdl_error *error, const char *action);

#endif
