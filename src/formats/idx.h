/* The IDX format of MNIST: one big-endian array, plain or in gzip. */
#ifndef FDL_FORMATS_IDX_H
#define FDL_FORMATS_IDX_H

#include <feedline/tensor.h>

#include "core/arena.h"

/* Reads all of it into the arena, in the machine's byte order. Messages name the path. */
fdl_status fdl_idx_read(const char *path, fdl_arena *arena, fdl_tensor *array, fdl_error *error);

#endif
