#include "engine/run/chunk.h"

#include <string.h>

#include "core/base.h"
#include "engine/run/collate.h"

fdl_chunk *fdl_chunk_new(const fdl_stage_plan *stage, fdl_pool *pool)
{
    fdl_chunk *chunk = fdl_buffer_new(pool, sizeof *chunk);
    if (chunk)
        *chunk = (fdl_chunk){.stage = stage};
    return chunk;
}

void fdl_chunk_free_batches(fdl_chunk *chunk, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++) {
        fdl_item *batch = fdl_chunk_item(chunk, i);
        batch->row_count = 0;
        fdl_collate_clear(batch, chunk->stage);
        fdl_item_clear(batch);
    }
}

void fdl_chunk_shorten(fdl_chunk *chunk, int64_t samples)
{
    const int64_t rows = fdl_stage_samples_per_item(chunk->stage),
                  count = FDL_DIVIDE_UP(samples, rows);
    if (fdl_stage_claims_rows(chunk->stage))
        fdl_chunk_free_batches(chunk, count, chunk->count);
    if (samples % rows > 0)
        fdl_chunk_item(chunk, count - 1)->row_count = samples % rows;
    chunk->count = count;
}

static bool begin_batches(fdl_chunk *chunk, int64_t samples, fdl_pool *pool)
{
    const int64_t rows = chunk->stage->batch_rows,
                  with_rows = fdl_collate_reuses_rows(chunk->stage) ? 1 : chunk->count;
    for (int64_t i = 0; i < chunk->count; i++) {
        fdl_item *batch = fdl_chunk_item(chunk, i);
        if (!fdl_collate_begin(batch, chunk->stage, chunk->pass, chunk->first_batch + i, rows,
                               pool) ||
            (i < with_rows && !fdl_collate_allocate_rows(batch, chunk->stage, rows, pool))) {
            fdl_chunk_free_batches(chunk, 0, i + 1);
            return false;
        }
        batch->row_count = FDL_MIN(rows, samples - i * rows);
    }
    return true;
}

static bool allocate_output_counts(fdl_chunk *chunk, fdl_pool *pool)
{
    const size_t size =
        (size_t)(chunk->stage->end_operator - chunk->stage->first_operator) * sizeof(int64_t);
    chunk->output_counts = fdl_buffer_new(pool, size);
    return chunk->output_counts && memset(chunk->output_counts, 0, size);
}

bool fdl_chunk_allocate(fdl_chunk *chunk, int64_t samples, fdl_pool *pool)
{
    const fdl_stage_plan *stage = chunk->stage;
    chunk->items = fdl_buffer_new(pool, (size_t)chunk->count * fdl_item_size(stage->output->count));
    const bool allocated = chunk->items &&
                           (!chunk->awaits_hooks || allocate_output_counts(chunk, pool)) &&
                           (!fdl_stage_claims_rows(stage) || begin_batches(chunk, samples, pool));
    if (!allocated)
        chunk->count = 0;
    return allocated;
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
    for (int64_t i = chunk->taken; chunk->items && i < chunk->count; i++) {
        fdl_item *item = fdl_chunk_item(chunk, i);
        if (item->rows)
            fdl_collate_clear(item, chunk->stage);
        fdl_item_clear(item);
    }
    fdl_progress_drop(&chunk->after);
    fdl_progress_drop(&chunk->expansion.before);
    fdl_buffer_release(chunk->output_counts);
    fdl_buffer_release(chunk->items);
    fdl_buffer_release(chunk);
}

void fdl_chunk_free_list(fdl_chunk *list)
{
    for (fdl_chunk *next = NULL; list; list = next) {
        next = list->next;
        fdl_chunk_free(list);
    }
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
            const bool on_device =
                value->buffer &&
                fdl_schema_at(chunk->stage->output, (int)(value - item->values))->on_device;
            bytes += on_device ? fdl_tensor_size(&value->tensor) : fdl_buffer_size(value->buffer);
        }
    }
    return bytes;
}

bool fdl_claim_find_tickets(const fdl_claim *claim, fdl_resolver *resolver,
                            const fdl_sampler *sampler, int64_t first, int64_t count,
                            int64_t *records, fdl_ticket *tickets)
{
    if (claim->from || claim->replay)
        return false;
    const fdl_schedule *schedule = fdl_sampler_schedule(sampler, claim->to->pass);
    const int64_t slot = claim->first + first;
    /* Empty slots come only at the end of a rank's last steps. Before those, slots are positions.
     */
    if (schedule->size &&
        fdl_sampler_position(sampler, schedule, slot + count - 1) != slot + count - 1)
        return false;
    for (int64_t i = 0; i < count; i++)
        records[i] = slot + i;
    return fdl_resolve_positions(resolver, sampler->top, claim->to->pass, records, count, tickets);
}
