/* Small arithmetic helpers. The macros evaluate their arguments more than once. */
#ifndef FDL_CORE_BASE_H
#define FDL_CORE_BASE_H

#include <stdint.h>

#define FDL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FDL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FDL_CLAMP(value, low, high) FDL_MIN(FDL_MAX(value, low), high)
#define FDL_DIVIDE_UP(value, divisor) (((value) + (divisor)-1) / (divisor))
#define FDL_ROUND_UP(value, multiple) (FDL_DIVIDE_UP(value, multiple) * (multiple))
#define FDL_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define FDL_ALIGNMENT 64 /* the size of a cache line, and of the widest SIMD vector */

/* Finds the range that contains `position`, by binary search. `ends` holds the ascending ends of
 * `count` consecutive ranges. Returns the first index whose end is greater than `position`. The
 * last end must be greater than `position`. */
static inline int64_t fdl_find_end(const int64_t *ends, int64_t count, int64_t position)
{
    int64_t found = 0;
    for (; count > 1; count -= count / 2)
        found += ends[found + count / 2 - 1] <= position ? count / 2 : 0;
    return found;
}

/* The largest number of ranks. */
#define FDL_MAX_WORLD 65536

#endif
