#include "shard/format/shard_cache.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "core/pages.h"

/* A dataset that is cached whole will soon be read in full, so its pieces are large enough to be
 * efficient for the disk. Pieces of tables are small, or else the first batches would wait for
 * nearly all the tables to load. */
enum {
    WHOLE_PIECE_BITS = 17,
    TABLE_PIECE_BITS = 12,
};

enum {
    ABSENT,
    PREFETCHED,
    LOADING,
    LOADED,
};

/* A range of bytes in a shard's file. */
typedef struct extent {
    int64_t start, end;
} extent;

static extent extent_of(const fdl_shard_cache *self, int64_t shard)
{
    const fdl_shard *listed = &self->shards[shard];
    return self->whole ? (extent){0, listed->info.size}
                       : (extent){listed->table_offset, listed->table_offset + listed->table_size};
}

static void assign_space(fdl_shard_cache *self, int64_t count, bool whole, size_t limit)
{
    self->whole = whole;
    self->piece_bits = whole ? WHOLE_PIECE_BITS : TABLE_PIECE_BITS;
    self->size = 0;
    for (self->shard_count = 0; self->shard_count < count; self->shard_count++) {
        const extent cached = extent_of(self, self->shard_count);
        const size_t size = FDL_ROUND_UP((size_t)(cached.end - cached.start), FDL_ALIGNMENT);
        if (size > limit - self->size)
            break;
        self->origins[self->shard_count] = (int64_t)self->size - cached.start;
        self->first_pieces[self->shard_count + 1] =
            self->first_pieces[self->shard_count] +
            (int64_t)FDL_DIVIDE_UP(size, 1UL << self->piece_bits);
        self->size += size;
    }
}

fdl_status fdl_shard_cache_open(fdl_shard_cache *cache, const fdl_manifest *manifest,
                                fdl_open_shards *files, size_t whole_limit, size_t table_limit,
                                fdl_error *error)
{
    *cache = (fdl_shard_cache){manifest->shards, files};
    cache->origins = calloc((size_t)manifest->shard_count, sizeof *cache->origins);
    cache->first_pieces = calloc((size_t)manifest->shard_count + 1, sizeof *cache->first_pieces);
    if (!cache->origins || !cache->first_pieces)
        return fdl_fail_memory(error);
    assign_space(cache, manifest->shard_count, true, whole_limit);
    if (cache->shard_count < manifest->shard_count)
        assign_space(cache, manifest->shard_count, false, table_limit);
    if (cache->size == 0)
        return FDL_OK;
    /* Tables do not use huge pages, because the first shuffled batch would have to zero all of
     * them. */
    cache->bytes =
        cache->whole ? fdl_pages_alloc(cache->size) : aligned_alloc(FDL_ALIGNMENT, cache->size);
    cache->states = calloc((size_t)cache->first_pieces[cache->shard_count], sizeof *cache->states);
    return cache->bytes && cache->states ? FDL_OK : fdl_fail_memory(error);
}

void fdl_shard_cache_close(fdl_shard_cache *cache)
{
    if (cache->whole && cache->bytes)
        fdl_pages_free(cache->bytes, cache->size);
    else
        free(cache->bytes);
    free(cache->origins);
    free(cache->first_pieces);
    free(cache->states);
}

/* Returns false if the cache has no space for these bytes. */
static bool find_pieces(const fdl_shard_cache *self, int64_t shard, int64_t offset, size_t size,
                        int64_t *first, int64_t *last)
{
    const extent cached = extent_of(self, shard);
    if (shard >= self->shard_count || offset < cached.start || offset + (int64_t)size > cached.end)
        return false;
    const int64_t start = (self->first_pieces[shard] << self->piece_bits) + offset - cached.start;
    *first = start >> self->piece_bits;
    *last = size > 0 ? (start + (int64_t)size - 1) >> self->piece_bits : -1;
    return true;
}

static extent piece_in_file(const fdl_shard_cache *self, int64_t shard, int64_t piece)
{
    const extent cached = extent_of(self, shard);
    const int64_t start = cached.start + ((piece - self->first_pieces[shard]) << self->piece_bits);
    return (extent){start, FDL_MIN(start + (INT64_C(1) << self->piece_bits), cached.end)};
}

static bool load_piece(const fdl_shard_cache *self, int64_t shard, int64_t piece)
{
    atomic_uchar *state = &self->states[piece];
    unsigned char seen = atomic_load_explicit(state, memory_order_acquire);
    if (seen >= LOADING || !atomic_compare_exchange_strong(state, &seen, LOADING))
        return seen == LOADED;
    const extent wanted = piece_in_file(self, shard, piece);
    const fdl_status status = fdl_open_shards_read(
        self->files, shard, wanted.start, self->bytes + (self->origins[shard] + wanted.start),
        (size_t)(wanted.end - wanted.start), NULL);
    atomic_store_explicit(state, status == FDL_OK ? LOADED : ABSENT, memory_order_release);
    return status == FDL_OK;
}

const char *fdl_shard_cache_view(const fdl_shard_cache *cache, int64_t shard, int64_t offset,
                                 size_t size)
{
    int64_t piece = 0, last = 0;
    if (!find_pieces(cache, shard, offset, size, &piece, &last))
        return NULL;
    for (; piece <= last; piece++) {
        if (!load_piece(cache, shard, piece))
            return NULL;
    }
    return fdl_shard_cache_address(cache, shard, offset);
}

void fdl_shard_cache_prefetch(const fdl_shard_cache *cache, int64_t shard, int64_t offset,
                              size_t size)
{
    int64_t piece = 0, last = 0;
    if (!find_pieces(cache, shard, offset, size, &piece, &last)) {
        fdl_open_shards_prefetch(cache->files, shard, offset, (int64_t)size);
        return;
    }
    for (; piece <= last; piece++) {
        unsigned char seen = cache->states[piece];
        if (seen != ABSENT ||
            !atomic_compare_exchange_strong(&cache->states[piece], &seen, PREFETCHED))
            continue;
        const extent wanted = piece_in_file(cache, shard, piece);
        fdl_open_shards_prefetch(cache->files, shard, wanted.start, wanted.end - wanted.start);
    }
}
