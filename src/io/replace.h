/* Writing a file so that it has its old content or all of the new, also after a crash. */
#ifndef FDL_IO_REPLACE_H
#define FDL_IO_REPLACE_H

#include <feedline/status.h>
#include <stddef.h>

/* Any number of processes may do so at once. Messages leave out the path. */
fdl_status fdl_file_replace(const char *path, const void *bytes, size_t size, fdl_error *error);

#endif
