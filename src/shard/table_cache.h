/* Copies of the shards' tables, so that reading a record takes one system call.
 *
 * The first shards get a place, as far as the limit goes, and each is filled piece by piece as it
 * is read. Nothing is ever evicted, which shuffled reads would gain nothing from. The bytes are not
 * yet verified. Any thread may use it, and none waits for another. */
#ifndef FDL_SHARD_TABLE_CACHE_H
#define FDL_SHARD_TABLE_CACHE_H

#include <stdatomic.h>

#include "shard/open_shards.h"

/* A zeroed one may be closed. */
typedef struct fdl_table_cache {
    const fdl_shard *shards;
    fdl_open_shards *files;
    int64_t shard_count; /* that have a place */
    size_t *starts;      /* of each one's place in `bytes` */
    char *bytes;
    atomic_uchar *states; /* of each piece of `bytes` */
} fdl_table_cache;

fdl_status fdl_table_cache_open(fdl_table_cache *cache, const fdl_manifest *manifest,
                                fdl_open_shards *files, size_t limit, fdl_error *error);

void fdl_table_cache_close(fdl_table_cache *cache);

/* `size` bytes, above 0, from within a shard's table, valid until closing. NULL if the caller has
 * to read them itself. */
const char *fdl_table_cache_view(const fdl_table_cache *cache, int64_t shard, size_t offset,
                                 size_t size);

/* Brings such bytes into the CPU's cache, if they are here. */
static inline void fdl_table_cache_prefetch(const fdl_table_cache *cache, int64_t shard,
                                            size_t offset, size_t size)
{
    if (shard >= cache->shard_count)
        return;
    __builtin_prefetch(cache->bytes + cache->starts[shard] + offset);
    __builtin_prefetch(cache->bytes + cache->starts[shard] + offset + size - 1);
}

#endif
