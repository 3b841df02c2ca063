/* An in-memory cache of whole shards, or of only their tables. It exists because a system call
 * costs more than all the other work on a small record.
 *
 * Each shard's space is reserved at the start, and is filled piece by piece as the shard is read.
 * Nothing is evicted, because shuffled reads would gain nothing from eviction. The cached bytes are
 * not verified, but they never change once loaded. Any thread may use the cache, and no thread
 * waits for another. */
#ifndef FDL_SHARD_FORMAT_SHARD_CACHE_H
#define FDL_SHARD_FORMAT_SHARD_CACHE_H

#include <stdatomic.h>

#include "shard/format/open_shards.h"

/* A zero-initialised cache is safe to close. */
typedef struct fdl_shard_cache {
    const fdl_shard *shards;
    fdl_open_shards *files;
    bool whole;            /* there is space for every shard in full, not only for tables */
    int64_t shard_count;   /* only this many shards, from the first, have space */
    int64_t *origins;      /* for each shard: file offset + origin = offset in `bytes` */
    int64_t *first_pieces; /* for each shard, followed by the total number of pieces */
    char *bytes;
    size_t size;
    int piece_bits;
    atomic_uchar *states; /* one for each piece */
} fdl_shard_cache;

/* Caches whole shards if they all fit in `whole_limit` bytes. Otherwise caches as many tables as
 * fit in `table_limit` bytes. */
fdl_status fdl_shard_cache_open(fdl_shard_cache *cache, const fdl_manifest *manifest,
                                fdl_open_shards *files, size_t whole_limit, size_t table_limit,
                                fdl_error *error);

void fdl_shard_cache_close(fdl_shard_cache *cache);

/* Returns a pointer to `size` bytes at `offset`, which must lie within the shard's file. The
 * pointer is valid until the cache is closed. Returns NULL if the caller must read the bytes
 * itself. */
const char *fdl_shard_cache_view(const fdl_shard_cache *cache, int64_t shard, int64_t offset,
                                 size_t size);

/* Asks the kernel to prefetch what fdl_shard_cache_view() would read for these bytes. Pieces that
 * were already requested are skipped. */
void fdl_shard_cache_prefetch(const fdl_shard_cache *cache, int64_t shard, int64_t offset,
                              size_t size);

/* Returns the address in the cache of the byte at `offset`, whether or not it is loaded yet. The
 * cache must have space for that offset. */
static inline const char *fdl_shard_cache_address(const fdl_shard_cache *cache, int64_t shard,
                                                  int64_t offset)
{
    return cache->bytes + (cache->origins[shard] + offset);
}

#endif
