/* Sorting positions, alone or by a key. Both functions return false when out of memory. */
#ifndef FDL_SHARD_OPERATORS_SORT_H
#define FDL_SHARD_OPERATORS_SORT_H

#include <stdbool.h>
#include <stdint.h>

typedef struct fdl_keyed {
    int64_t key, position;
} fdl_keyed;

/* Sorts by key. Entries with the same key stay in their order. */
bool fdl_keyed_sort(fdl_keyed *entries, int64_t count);

/* Sorts in rising order. */
bool fdl_positions_sort(int64_t *positions, int64_t count);

#endif
