/* The IDX format that MNIST uses: one big-endian array, either plain or compressed with gzip. */
#ifndef FDL_FORMATS_IDX_H
#define FDL_FORMATS_IDX_H

#include <feedline/tensor.h>

#include "core/arena.h"

/* Reads the whole array into the arena, in the machine's byte order. Error messages name the
 * path. */
fdl_status fdl_idx_read(const char *path, fdl_arena *arena, fdl_tensor *array, fdl_error *error);

#endif
