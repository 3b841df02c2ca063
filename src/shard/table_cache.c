#include "shard/table_cache.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"

enum {
    PIECE_SIZE = 8 << 10,
};

enum {
    ABSENT,
    LOADING,
    LOADED,
};

fdl_status fdl_table_cache_open(fdl_table_cache *cache, const fdl_manifest *manifest,
                                fdl_open_shards *files, size_t limit, fdl_error *error)
{
    *cache = (fdl_table_cache){manifest->shards, files};
    cache->starts = calloc((size_t)manifest->shard_count, sizeof *cache->starts);
    if (!cache->starts)
        return fdl_fail_memory(error);
    size_t total = 0;
    for (; cache->shard_count < manifest->shard_count; cache->shard_count++) {
        const size_t size =
            FDL_ROUND_UP((size_t)manifest->shards[cache->shard_count].table_size, PIECE_SIZE);
        if (size > limit - total)
            break;
        cache->starts[cache->shard_count] = total;
        total += size;
    }
    if (total == 0)
        return FDL_OK;
    /* Not huge pages: the first shuffled batch touches every one, and would wait for them all. */
    cache->bytes = aligned_alloc(FDL_ALIGNMENT, total);
    cache->states = calloc(total / PIECE_SIZE, sizeof *cache->states);
    return cache->bytes && cache->states ? FDL_OK : fdl_fail_memory(error);
}

void fdl_table_cache_close(fdl_table_cache *cache)
{
    free(cache->starts);
    free(cache->bytes);
    free(cache->states);
}

static bool load_piece(const fdl_table_cache *self, int64_t shard, size_t offset)
{
    const size_t start = self->starts[shard] + offset;
    atomic_uchar *state = &self->states[start / PIECE_SIZE];
    unsigned char seen = atomic_load_explicit(state, memory_order_acquire);
    if (seen != ABSENT || !atomic_compare_exchange_strong(state, &seen, LOADING))
        return seen == LOADED;

    const fdl_shard *listed = &self->shards[shard];
    const size_t size = FDL_MIN((size_t)listed->table_size - offset, PIECE_SIZE);
    const fdl_status status =
        fdl_open_shards_read(self->files, shard, listed->table_offset + (int64_t)offset,
                             self->bytes + start, size, NULL);
    atomic_store_explicit(state, status == FDL_OK ? LOADED : ABSENT, memory_order_release);
    return status == FDL_OK;
}

const char *fdl_table_cache_view(const fdl_table_cache *cache, int64_t shard, size_t offset,
                                 size_t size)
{
    if (shard >= cache->shard_count)
        return NULL;
    for (size_t piece = offset - offset % PIECE_SIZE; piece < offset + size; piece += PIECE_SIZE) {
        if (!load_piece(cache, shard, piece))
            return NULL;
    }
    return cache->bytes + cache->starts[shard] + offset;
}
