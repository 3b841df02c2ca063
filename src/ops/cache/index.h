/* A cache's host memory, and the hash tables that find what is in it. Nothing is ever removed. Safe
 * from any thread.
 *
 * The hash tables are on the host even for a cache on a device. The CPU must know of a hit to skip
 * the read, and asking the device would cost more than all the CPU's other work on that sample. */
#ifndef FDL_OPS_CACHE_INDEX_H
#define FDL_OPS_CACHE_INDEX_H

#include <feedline/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct fdl_cache_index fdl_cache_index;

/* The keys from 0 up to `dense_count` are found in an array instead, which takes less memory if
 * most of them are added. The caller frees `*index`, also on failure. */
fdl_status fdl_cache_index_new(int64_t dense_count, fdl_cache_index **index, fdl_error *error);

/* The most bytes that the index takes for an entry. */
size_t fdl_cache_index_entry_size(const fdl_cache_index *index);

/* Takes NULL. */
void fdl_cache_index_free(fdl_cache_index *index);

/* Aligned to 16 bytes; NULL when out of memory. */
void *fdl_cache_index_alloc(fdl_cache_index *index, size_t size);

/* NULL if there is none. */
void *fdl_cache_index_find(const fdl_cache_index *index, int64_t key);

/* Starts to fetch what a lookup of the key will read into this core's cache. */
void fdl_cache_index_prefetch(const fdl_cache_index *index, int64_t key);

/* Adds `entry` unless the key has an entry already, and returns the key's entry. NULL when out of
 * memory. */
void *fdl_cache_index_add(fdl_cache_index *index, int64_t key, void *entry);

#endif
