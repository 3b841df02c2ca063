/* A random order of any number of positions, with random access and no memory. */
#ifndef FDL_SHARD_OPERATORS_PERMUTATION_H
#define FDL_SHARD_OPERATORS_PERMUTATION_H

#include <stdint.h>

/* `key` is random bits. Both `position` and the result are below the count. */
int64_t fdl_permute(uint64_t key, int64_t count, int64_t position);

#endif
