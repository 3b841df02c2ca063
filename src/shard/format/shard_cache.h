/* Copies in memory of whole shards, or of their tables alone, since a system call costs more than
 * all else that a small record goes through.
 *
 * Each shard's place is fixed at the start, and filled piece by piece as it is read. Nothing is
 * evicted, which shuffled reads would gain nothing from. The bytes are not verified, but once here
 * they never change. Any thread may use it, and none waits for another. */
#ifndef FDL_SHARD_FORMAT_SHARD_CACHE_H
#define FDL_SHARD_FORMAT_SHARD_CACHE_H

#include <stdatomic.h>

#include "shard/format/open_shards.h"

/* A zeroed one may be closed. */
typedef struct fdl_shard_cache {
    const fdl_shard *shards;
    fdl_open_shards *files;
    bool whole;            /* it has places for all of every shard */
    int64_t shard_count;   /* the first ones, which have a place */
    int64_t *origins;      /* by shard: what to add to an offset in the file for one in `bytes` */
    int64_t *first_pieces; /* by shard, and then the number of pieces */
    char *bytes;
    size_t size;
    int piece_bits;
    atomic_uchar *states; /* by piece */
} fdl_shard_cache;

/* Takes whole shards if all fit in `whole_limit`, and else the tables that fit in `table_limit`. */
fdl_status fdl_shard_cache_open(fdl_shard_cache *cache, const fdl_manifest *manifest,
                                fdl_open_shards *files, size_t whole_limit, size_t table_limit,
                                fdl_error *error);

void fdl_shard_cache_close(fdl_shard_cache *cache);

/* `size` bytes at `offset`, which lie within the shard's file; valid until closing. NULL if the
 * caller has to read them itself. */
const char *fdl_shard_cache_view(const fdl_shard_cache *cache, int64_t shard, int64_t offset,
                                 size_t size);

/* Asks the kernel for what a view of those bytes would read, unless that was asked for before. */
void fdl_shard_cache_prefetch(const fdl_shard_cache *cache, int64_t shard, int64_t offset,
                              size_t size);

/* Where the byte at an offset that has a place is, or will be. */
static inline const char *fdl_shard_cache_place(const fdl_shard_cache *cache, int64_t shard,
                                                int64_t offset)
{
    return cache->bytes + (cache->origins[shard] + offset);
}

#endif
