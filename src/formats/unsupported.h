/* File formats that people often have and that no source reads, such as Parquet, zip and HDF5.
 * A message names the format and the way to read it. */
#ifndef FDL_FORMATS_UNSUPPORTED_H
#define FDL_FORMATS_UNSUPPORTED_H

#include <feedline/status.h>
#include <stddef.h>

/* Fails with FDL_ERROR_DATA if these first bytes of a file are those of such a format. The message
 * begins with "it is", and leaves out the path. */
fdl_status fdl_refuse_other_format(const char *path, const char *head, size_t size,
                                   fdl_error *error);

/* The same, but it reads the first bytes itself. A URL is judged by its name. A path that is not a
 * readable file passes. */
fdl_status fdl_refuse_other_format_at(const char *path, fdl_error *error);

#endif
