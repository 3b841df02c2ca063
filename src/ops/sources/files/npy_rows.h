/* Reads many rows of NumPy files at once, in C's order and in this machine's byte order. */
#ifndef FDL_OPS_SOURCES_FILES_NPY_ROWS_H
#define FDL_OPS_SOURCES_FILES_NPY_ROWS_H

#include "formats/npy.h"
#include "ops/sources/files/read_context.h"

static inline const fdl_npy *fdl_npy_header_of(const fdl_record_file *file)
{
    return (const fdl_npy *)file->index.metadata.data;
}

/* Copies these records of `context->files` to `to`. The headers of their files must differ only in
 * the number of rows. */
fdl_status fdl_npy_read_rows(fdl_read_context *context, const int64_t *records, int64_t count,
                             char *to, fdl_error *error);

/* The same for `count` records from `first` on. */
fdl_status fdl_npy_read_range(fdl_read_context *context, int64_t first, int64_t count, char *to,
                              fdl_error *error);

#endif
