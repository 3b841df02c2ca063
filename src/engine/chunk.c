#include "engine/chunk.h"

#include "engine/collate.h"

fdl_chunk *fdl_chunk_new(const fdl_stage_plan *stage, fdl_pass *pass, int64_t count,
                         int64_t first_batch, fdl_pool *pool)
{
    const int value_count = stage->rows->count;
    fdl_chunk *chunk =
        fdl_buffer_new(pool, sizeof *chunk + (size_t)count * fdl_item_size(value_count));
    if (!chunk)
        return NULL;
    *chunk = (fdl_chunk){.stage = stage, .pass = fdl_buffer_retain(pass), .count = count};
    for (int64_t i = 0; stage->batcher && i < count; i++) {
        fdl_item *batch = fdl_chunk_item(chunk, i);
        fdl_item_init(batch, (fdl_ticket){pass->number, first_batch + i, -1}, value_count);
        if (!fdl_collate_begin(batch, stage, pool)) {
            chunk->count = i + 1;
            fdl_chunk_free(chunk);
            return NULL;
        }
    }
    return chunk;
}

void fdl_chunk_free(fdl_chunk *chunk)
{
    for (int64_t i = chunk->taken; i < chunk->count; i++) {
        fdl_item *item = fdl_chunk_item(chunk, i);
        if (item->rows)
            fdl_collate_clear(item, chunk->stage);
        fdl_item_clear(item);
    }
    fdl_buffer_release(chunk->pass);
    fdl_buffer_release(chunk);
}

size_t fdl_chunk_measure(fdl_chunk *chunk)
{
    size_t bytes = sizeof *chunk + (size_t)chunk->count * fdl_item_size(chunk->stage->rows->count);
    for (int64_t i = 0; i < chunk->count; i++) {
        const fdl_item *item = fdl_chunk_item(chunk, i);
        for (int v = 0; v < item->value_count; v++)
            bytes += item->values[v].buffer ? fdl_buffer_size(item->values[v].buffer) : 0;
    }
    return bytes;
}
