#include "engine/run/chunk.h"

#include <string.h>

#include "engine/run/collate.h"

fdl_chunk *fdl_chunk_new(const fdl_stage_plan *stage, int64_t pass, int64_t count, fdl_pool *pool)
{
    fdl_chunk *chunk =
        fdl_buffer_new(pool, sizeof *chunk + (size_t)count * fdl_item_size(stage->output->count));
    if (chunk)
        *chunk = (fdl_chunk){.stage = stage, .pass = pass, .count = count};
    return chunk;
}

bool fdl_chunk_hold(fdl_chunk *chunk, fdl_pool *pool)
{
    const size_t size =
        (size_t)(chunk->stage->end_operator - chunk->stage->first_operator) * sizeof(int64_t);
    chunk->held = true;
    chunk->outputs = fdl_buffer_new(pool, size);
    return chunk->outputs && memset(chunk->outputs, 0, size);
}

void fdl_chunk_compact(fdl_chunk *chunk, fdl_item *dropped)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < chunk->count; i++) {
        fdl_item *item = fdl_chunk_item(chunk, i);
        if (item->outcome == FDL_DROPPED) {
            fdl_item_inherit(dropped, item, false);
            fdl_item_clear(item);
        } else if (kept++ < i) {
            fdl_item_move(fdl_chunk_item(chunk, kept - 1), item);
        }
    }
    chunk->count = kept;
}

void fdl_chunk_free(fdl_chunk *chunk)
{
    for (int64_t i = chunk->taken; i < chunk->count; i++) {
        fdl_item *item = fdl_chunk_item(chunk, i);
        if (item->rows)
            fdl_collate_clear(item, chunk->stage);
        fdl_item_clear(item);
    }
    fdl_progress_drop(&chunk->after);
    fdl_progress_drop(&chunk->expansion.before);
    fdl_buffer_release(chunk->outputs);
    fdl_buffer_release(chunk);
}

size_t fdl_chunk_measure(fdl_chunk *chunk)
{
    size_t bytes =
        sizeof *chunk + (size_t)chunk->count * fdl_item_size(chunk->stage->output->count);
    for (int64_t i = 0; i < chunk->count; i++) {
        const fdl_item *item = fdl_chunk_item(chunk, i);
        for (const fdl_value *value = item->values; value < item->values + item->value_count;
             value++) {
            /* An expander's outputs share the buffers of the columns that it does not write. */
            if (i > 0 &&
                value->buffer == fdl_chunk_item(chunk, i - 1)->values[value - item->values].buffer)
                continue;
            const bool remote =
                value->buffer &&
                fdl_schema_at(chunk->stage->output, (int)(value - item->values))->on_device &&
                !item->rows;
            bytes += remote ? fdl_tensor_size(&value->tensor) : fdl_buffer_size(value->buffer);
        }
    }
    return bytes;
}
