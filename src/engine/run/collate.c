#include "engine/run/collate.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/gather.h"
#include "engine/run/row_tickets.h"

static row_set rows_of(const fdl_item *batch, const fdl_stage_plan *stage, int64_t live)
{
    return (row_set){batch->rows, fdl_collate_gathered_count(&stage->rows), batch->row_count, live};
}

int fdl_collate_position_in_row(const fdl_schema *schema, int column)
{
    int count = 0;
    for (int i = 0; i < column; i++)
        count += !fdl_schema_at(schema, i)->fixed;
    return count;
}

static void *new_array(fdl_pool *pool, int64_t count, size_t size)
{
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? NULL : fdl_buffer_new(pool, total);
}

bool fdl_collate_begin(fdl_item *batch, const fdl_stage_plan *stage, int64_t pass, int64_t number,
                       int64_t rows, fdl_pool *pool)
{
    const fdl_operator *op = stage->batcher;
    fdl_item_init(batch, stage->output->count);
    batch->ticket = (fdl_ticket){pass, number, fdl_hash(0, (uint64_t)op->run->rank), op->id};
    batch->origin = (fdl_origin){0};
    const fdl_schema *schema = &stage->rows;
    for (int i = 0; i < schema->count; i++) {
        const fdl_field *field = fdl_schema_at(schema, i);
        if (!field->fixed)
            continue;
        batch->values[i].buffer =
            new_array(fdl_stage_column_pool(stage, schema->ids[i], pool), rows, field->size);
        if (!batch->values[i].buffer)
            return false;
    }
    return true;
}

bool fdl_collate_allocate_rows(fdl_item *batch, const fdl_stage_plan *stage, int64_t rows,
                               fdl_pool *pool)
{
    const size_t row_size = fdl_item_size(fdl_collate_gathered_count(&stage->rows));
    /* One item stands for a whole row group, so most of the items may never be touched. */
    size_t size = 0;
    batch->rows =
        __builtin_mul_overflow(rows, row_size, &size) ? NULL : fdl_buffer_new_sparse(pool, size);
    return batch->rows != NULL;
}

/* Moves the rows' faults to the batch, up to the first failure, and counts the live rows. */
static void collect_outcomes(fdl_item *batch, row_set *all)
{
    fdl_fault **end = &batch->faults;
    while (*end)
        end = &(*end)->next;
    all->live = batch->samples = batch->combined = 0;
    all->last = row_at(all, 0);
    for (int64_t r = 0; r < all->count; r += rows_in_item(all, r)) {
        fdl_item *row = all->last = row_at(all, r);
        if (batch->outcome != FDL_LIVE)
            continue;
        for (*end = row->faults, row->faults = NULL; *end;)
            end = &(*end)->next;
        if (row->outcome == FDL_FAILED)
            batch->outcome = FDL_FAILED;
        batch->final |= row->final;
        batch->combined += row->combined;
        if (row->outcome == FDL_LIVE) {
            all->live += rows_in_item(all, r);
            batch->samples += row->samples;
        }
    }
}

static void close_gaps(fdl_value *value, const fdl_field *field, const row_set *all)
{
    char *data = value->buffer;
    for (int64_t r = 0, filled = 0; filled < all->live && all->live < all->count;
         r += rows_in_item(all, r)) {
        if (row_at(all, r)->outcome != FDL_LIVE)
            continue;
        memmove(data + filled * field->size, data + r * field->size,
                rows_in_item(all, r) * field->size);
        filled += rows_in_item(all, r);
    }
    value->tensor = stacked_tensor(data, &field->column, all->live, field->column.shape);
}

/* The samples in one step of all ranks, where each rank batches its own stream. No rank then
 * saves a sample for a later step. */
static int64_t count_at_step(const fdl_operator *batcher, int64_t step)
{
    const int64_t size = batcher->as_batcher->size;
    int64_t count = 0;
    for (int rank = 0; rank < batcher->run->world; rank++)
        count += FDL_CLAMP(batcher->inputs[0]->lengths[rank] - step * size, 0, size);
    return count;
}

/* Sets the batch's `combined`. So far each row was counted as if every rank had one like it.
 * That is right only while no rank's pass can end. */
static void count_on_all_ranks(fdl_item *batch, const fdl_item *first, const fdl_plan *plan,
                               const fdl_stage_plan *stage)
{
    const fdl_sampler *sampler = &plan->samplers[first->origin.sampler];
    const fdl_schedule *schedule = fdl_sampler_schedule(sampler, first->origin.pass);
    const fdl_operator *input = stage->batcher->inputs[0];
    if (plan->run.world == 1)
        batch->combined = batch->samples;
    else if (stage->sequencer || first->combined < 0 || input->length == FDL_VARIES)
        batch->combined = FDL_VARIES;
    else if (sampler->top == input && schedule->size)
        batch->combined =
            fdl_sampler_samples_before(sampler, schedule, first->origin.slot + schedule->size) -
            fdl_sampler_samples_before(sampler, schedule, first->origin.slot);
    else if (input->length > 0 && !input->batched)
        batch->combined = count_at_step(stage->batcher, batch->ticket.record);
}

static row_set count_samples(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage)
{
    row_set all = rows_of(batch, stage, 0);
    const fdl_batcher *batcher = stage->batcher->as_batcher;
    collect_outcomes(batch, &all);
    count_on_all_ranks(batch, row_at(&all, 0), plan, stage);
    if (batch->outcome == FDL_LIVE && batcher->drop_last && all.count < batcher->size)
        batch->outcome = FDL_DROPPED;
    return all;
}

int64_t fdl_collate_count_samples(fdl_item *batch, const fdl_plan *plan,
                                  const fdl_stage_plan *stage)
{
    return count_samples(batch, plan, stage).live;
}

fdl_status fdl_collate_find_shape(fdl_item *batch, int column, int64_t live_rows,
                                  const fdl_plan *plan, const fdl_stage_plan *stage,
                                  fdl_error *error)
{
    const row_set all = rows_of(batch, stage, live_rows);
    const gathered_column gathered = {&fdl_schema_at(&stage->rows, column)->column,
                                      fdl_collate_position_in_row(&stage->rows, column), NULL,
                                      &batch->values[column]};
    return fdl_gather_measure(&gathered, &all, plan, &(size_t){0}, error);
}

void fdl_collate_fail(fdl_item *batch, const fdl_stage_plan *stage, fdl_status status,
                      fdl_error *error)
{
    fdl_operator_blame(stage->batcher, status, error);
    fdl_item_add_fault(batch, &batch->ticket, status, FDL_ON_ERROR_FAIL, error->message);
}

static void drop_from_rows(const row_set *all, int position)
{
    for (int64_t r = 0; r < all->count; r++)
        fdl_value_drop(&row_at(all, r)->values[position]);
}

static fdl_status make_tensors(fdl_item *batch, const row_set *all, const fdl_plan *plan,
                               const fdl_stage_plan *stage, fdl_pool *pool, fdl_error *error)
{
    const fdl_batcher *batcher = stage->batcher->as_batcher;
    fdl_value *lengths = batch->values + stage->rows.count;
    for (int i = 0, position = 0; i < stage->rows.count; i++) {
        const fdl_field *field = fdl_schema_at(&stage->rows, i);
        const bool pads = fdl_batcher_pads(batcher, field);
        const gathered_column gathered = {
            &field->column,    position, pads ? batcher : NULL,
            &batch->values[i], lengths,  fdl_schema_at(stage->output, i)->lengths.axes};
        if (field->fixed)
            close_gaps(&batch->values[i], field, all);
        else if (batch->values[i].buffer) /* the executor has made this column */
            drop_from_rows(all, position);
        else
            FDL_TRY(fdl_gather(&gathered, all, plan,
                               fdl_stage_column_pool(stage, stage->rows.ids[i], pool), pool,
                               error));
        position += !field->fixed;
        lengths += pads;
    }
    return FDL_OK;
}

static void clear_rows(fdl_item *batch, const fdl_stage_plan *stage)
{
    const row_set all = rows_of(batch, stage, 0);
    for (int64_t r = 0; r < all.count; r += rows_in_item(&all, r))
        fdl_item_clear(row_at(&all, r));
    batch->row_count = 0;
}

/* Leaves the row items empty. */
static void finish(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                   fdl_pool *pool)
{
    const row_set all = count_samples(batch, plan, stage);
    fdl_item *last = all.last;
    const bool rows_have_snapshots = last->after.snapshot != NULL;

    fdl_error error;
    fdl_status status = FDL_OK;
    if (batch->outcome == FDL_LIVE)
        status = make_tensors(batch, &all, plan, stage, pool, &error);
    if (status == FDL_OK && stage->records_row_tickets &&
        !fdl_row_tickets_record(batch, all.value_count, plan, stage, pool))
        status = fdl_fail_memory(&error);
    if (status == FDL_OK && !stage->sequencer &&
        !fdl_progress_wrap(&batch->after, batch->ticket.pass, batch->ticket.record + 1,
                           &last->after, pool))
        status = fdl_fail_memory(&error);
    if (status != FDL_OK)
        fdl_collate_fail(batch, stage, status, &error);
    /* These rows hold nothing any more, so clearing them can be skipped. */
    if (batch->outcome == FDL_LIVE && all.live == all.count && !rows_have_snapshots)
        batch->row_count = 0;
    clear_rows(batch, stage);
}

void fdl_collate_finish(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                        fdl_pool *pool)
{
    finish(batch, plan, stage, pool);
    fdl_collate_clear(batch, stage);
}

void fdl_collate_pass_rows_on(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                              fdl_pool *pool)
{
    fdl_item *previous = (fdl_item *)((char *)batch - fdl_item_size(batch->value_count));
    batch->rows = previous->rows;
    finish(previous, plan, stage, pool);
    previous->rows = NULL;
}

void fdl_collate_clear(fdl_item *batch, const fdl_stage_plan *stage)
{
    clear_rows(batch, stage);
    fdl_buffer_release(batch->rows);
    batch->rows = NULL;
}
