#include "engine/run/row_tickets.h"

/* Such a slot stands for no sample, so the length of the batcher's input does not count it. */
static bool only_evens_out_ranks(const fdl_item *row, const fdl_plan *plan,
                                 const fdl_stage_plan *stage)
{
    const fdl_sampler *sampler = &plan->samplers[row->origin.sampler];
    const fdl_schedule *schedule = fdl_sampler_schedule(sampler, row->origin.pass);
    return sampler->top == stage->batcher->inputs[0] && schedule->size &&
           fdl_sampler_position(sampler, schedule, row->origin.slot) < 0;
}

bool fdl_row_tickets_record(fdl_item *batch, int value_count, const fdl_plan *plan,
                            const fdl_stage_plan *stage, fdl_pool *pool)
{
    fdl_row_tickets *tickets = batch->row_tickets =
        fdl_buffer_new(pool, sizeof *tickets + (size_t)batch->row_count * sizeof *tickets->entries);
    if (!tickets)
        return false;
    tickets->count = tickets->live = 0;
    for (int64_t i = 0; i < batch->row_count; i++) {
        const fdl_item *row = fdl_item_at(batch->rows, value_count, i);
        const bool live = row->outcome == FDL_LIVE;
        if (!live && only_evens_out_ranks(row, plan, stage))
            continue;
        tickets->entries[tickets->count++] =
            (struct fdl_row_ticket){row->ticket, row->samples, row->combined, !live};
        tickets->live += live;
    }
    return true;
}
