/* Replaces a file atomically. Even after a crash, it has either its old content or all of the
 * new. */
#ifndef FDL_IO_REPLACE_H
#define FDL_IO_REPLACE_H

#include <feedline/status.h>
#include <stddef.h>

/* Any number of processes may replace the same file at once. Error messages omit the path. */
fdl_status fdl_file_replace(const char *path, const void *bytes, size_t size, fdl_error *error);

#endif
