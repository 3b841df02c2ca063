/* A random order of any number of positions, with random access and no memory. */
#ifndef FDL_SHARD_OPERATORS_PERMUTATION_H
#define FDL_SHARD_OPERATORS_PERMUTATION_H

#include <stdint.h>

#include "core/cpu.h"

/* `key` is random bits. Both `position` and the result are below the count. */
int64_t fdl_permute(uint64_t key, int64_t count, int64_t position);

/* The same for each of `positions`, in place. It is several times as fast for each. */
void fdl_permute_many(uint64_t key, int64_t count, int64_t *positions, int64_t position_count,
                      fdl_isa isa);

#endif
