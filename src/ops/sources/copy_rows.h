/* Copying records that lie in memory into the columns of a chunk. */
#ifndef FDL_OPS_SOURCES_COPY_ROWS_H
#define FDL_OPS_SOURCES_COPY_ROWS_H

#include "core/base.h"
#include "core/columns.h"
#include "core/prefetch.h"

/* Starts loading a row into the CPU's cache. */
static inline void fdl_prefetch_row(const char *row, size_t size)
{
    size = FDL_MIN(size, 1024); /* past these bytes, the hardware has seen the pattern */
    fdl_prefetch_bytes(row, size);
    __builtin_prefetch(row + size);
}

/* Copies the chunk's rows out of a dense array, whose rows have `size` bytes. */
void fdl_copy_rows(const fdl_columns *chunk, void *to, const char *array, size_t size);

/* Gives a numeric column the chunk's rows of such an array, which must outlive the run. */
void fdl_write_rows(fdl_columns *chunk, int column, const char *array, size_t size);

#endif
