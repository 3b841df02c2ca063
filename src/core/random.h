/* Counter-based random numbers: a stream is a pure function of its key and its place, so it is the
 * same on whichever thread draws it, and whenever. */
#ifndef FDL_CORE_RANDOM_H
#define FDL_CORE_RANDOM_H

#include <stdint.h>

/* Who is drawing. */
typedef struct fdl_random_key {
    uint64_t seed;
    uint64_t stream; /* the operator's ordinal among the random ones, or one of these: */
} fdl_random_key;

#define FDL_STREAM_REPLACEMENT UINT64_MAX

typedef struct fdl_random {
    fdl_random_key key;
    uint64_t pass, position;
    uint64_t drawn;
    uint64_t block[4];
} fdl_random;

static inline fdl_random fdl_random_at(fdl_random_key key, int64_t pass, int64_t position)
{
    return (fdl_random){key, (uint64_t)pass, (uint64_t)position};
}

uint64_t fdl_random_bits(fdl_random *random);

/* In [0, 1). */
static inline double fdl_random_uniform(fdl_random *random)
{
    return (double)(fdl_random_bits(random) >> 11) * 0x1p-53;
}

/* In [0, limit). It takes one draw, and is biased by less than limit / 2^64. */
static inline int64_t fdl_random_below(fdl_random *random, int64_t limit)
{
    return (int64_t)((__uint128_t)fdl_random_bits(random) * (uint64_t)limit >> 64);
}

#endif
