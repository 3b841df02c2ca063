/* A cache's host memory, and the hash tables that find what is in it. Nothing is ever removed. Safe
 * from any thread.
 *
 * The tables are on the host also for a device cache: the CPU must know of a hit to skip the read,
 * and asking a device would cost more than all else that it does for that sample. */
#ifndef FDL_OPS_CACHE_INDEX_H
#define FDL_OPS_CACHE_INDEX_H

#include <feedline/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct fdl_cache_index fdl_cache_index;

/* The caller frees `*index`, also on failure. */
fdl_status fdl_cache_index_new(fdl_cache_index **index, fdl_error *error);

/* Takes NULL. */
void fdl_cache_index_free(fdl_cache_index *index);

/* Aligned to 16 bytes; NULL when out of memory. */
void *fdl_cache_index_alloc(fdl_cache_index *index, size_t size);

/* NULL if there is none. */
void *fdl_cache_index_find(fdl_cache_index *index, int64_t key);

/* Returns the key's entry from now on: `entry`, or one that came first. NULL when out of memory. */
void *fdl_cache_index_add(fdl_cache_index *index, int64_t key, void *entry);

#endif
