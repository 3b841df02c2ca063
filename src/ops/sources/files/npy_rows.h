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
 * the number of rows. Adds the number of separate parts that were read to `*part_count`. */
fdl_status fdl_npy_read_rows(fdl_read_context *context, const int64_t *records, int64_t count,
                             char *to, int64_t *part_count, fdl_error *error);

#endif
