/* A random order of any number of positions, in constant memory and with random access. */
#ifndef FDL_SHARD_PERMUTATION_H
#define FDL_SHARD_PERMUTATION_H

#include "core/random.h"

#define FDL_PERMUTATION_TABLE 1024
#define FDL_PERMUTATION_ROUNDS 8

typedef struct fdl_permutation {
    int64_t count;
    unsigned low_bits, high_bits;
    union {
        uint16_t table[FDL_PERMUTATION_TABLE];
        uint64_t keys[FDL_PERMUTATION_ROUNDS];
    };
} fdl_permutation;

void fdl_permutation_init(fdl_permutation *permutation, int64_t count, fdl_random *random);

/* Both `position` and the result are below the count. */
int64_t fdl_permutation_at(const fdl_permutation *permutation, int64_t position);

#endif
