/* Recognises common file formats that no source reads, such as Parquet, zip and HDF5. The error
 * message names the format and says how to read it. */
#ifndef FDL_FORMATS_UNSUPPORTED_H
#define FDL_FORMATS_UNSUPPORTED_H

#include <feedline/status.h>
#include <stddef.h>

/* Fails with FDL_ERROR_DATA if `head`, the first bytes of a file, belongs to such a format. The
 * message begins with "it is", and omits the path. */
fdl_status fdl_refuse_unsupported_format(const char *path, const char *head, size_t size,
                                         fdl_error *error);

/* Like the function above, but reads the first bytes itself. A URL is judged by its name alone. A
 * path that is not a readable file is accepted. */
fdl_status fdl_refuse_unsupported_file(const char *path, fdl_error *error);

#endif
