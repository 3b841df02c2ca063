#include "engine/run/collate.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/row_tickets.h"

/* The rows of a complete batch. */
typedef struct row_set {
    void *items;
    int value_count;
    int64_t count, live;
    fdl_item *last; /* the item that stands for the last row; collect_outcomes() finds it */
} row_set;

static fdl_item *row_at(const row_set *all, int64_t index)
{
    return fdl_item_at(all->items, all->value_count, index);
}

/* How many rows the item of one row stands for. Those after the first have no items. */
static int64_t rows_in_item(const row_set *all, int64_t index)
{
    return 1 + row_at(all, index)->extra_rows;
}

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
    batch->rows = new_array(pool, rows, row_size);
    return batch->rows != NULL;
}

/* Moves the rows' faults to the batch, up to the first failure, and counts the live rows. */
static void collect_outcomes(fdl_item *batch, row_set *all)
{
    fdl_fault **end = &batch->faults;
    while (*end)
        end = &(*end)->next;
    all->live = batch->samples = batch->combined = 0;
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

static fdl_tensor stacked_tensor(void *data, const fdl_column *column, int64_t count,
                                 const int64_t *shape)
{
    fdl_tensor tensor = {data, column->dtype, FDL_HOST, column->ndim + 1, {count}};
    for (int i = 0; i < column->ndim; i++)
        tensor.shape[i + 1] = shape[i] == FDL_VARIES ? 0 : shape[i];
    return tensor;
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

/* A column whose values are gathered from the rows. */
typedef struct gathered_column {
    const fdl_column *column;
    int position;               /* among a row's values */
    const fdl_batcher *padding; /* NULL if all rows must have one shape */
    fdl_value *value, *lengths;
    unsigned rounded; /* a bit for each axis of the batch that is rounded up to the multiple */
} gathered_column;

static bool is_rounded(const gathered_column *gathered, int sample_axis)
{
    return gathered->rounded >> (sample_axis + 1) & 1;
}

static fdl_status fail_unequal(const fdl_plan *plan, const gathered_column *gathered,
                               const fdl_item *first, const fdl_item *other, fdl_error *error)
{
    const fdl_column *column = gathered->column;
    return fdl_fail(
        error, FDL_ERROR_USAGE,
        "column '%s' is %s in %s, but %s in %s; give them one shape before the batch (for "
        "images, add resize: {size: [height, width]} or a crop), use pad_batch, or drop the column "
        "with select",
        column->name,
        fdl_type_text(column->dtype, column->ndim, first->values[gathered->position].tensor.shape)
            .text,
        fdl_plan_describe(plan, &first->ticket).chars,
        fdl_type_text(column->dtype, column->ndim, other->values[gathered->position].tensor.shape)
            .text,
        fdl_plan_describe(plan, &other->ticket).chars);
}

/* The bytes that the strings of one item's rows point to, with their zero bytes. */
static size_t payload_of(const fdl_tensor *tensor, int64_t rows)
{
    if (rows == 1 || !fdl_dtype_is_string(tensor->dtype))
        return fdl_tensor_payload(tensor);
    const int64_t count = rows * fdl_tensor_count(tensor);
    const fdl_string *first = tensor->data;
    return count > 0 ? (size_t)(first[count - 1].data - first->data) + first[count - 1].size + 1
                     : 0;
}

static fdl_status measure(const gathered_column *gathered, const row_set *all, const fdl_plan *plan,
                          size_t *payload_size, fdl_error *error)
{
    const fdl_column *column = gathered->column;
    fdl_tensor *whole = &gathered->value->tensor;
    *whole = stacked_tensor(NULL, column, all->live, column->shape);
    const fdl_item *first = NULL;
    for (int64_t r = 0; r < all->count; r += rows_in_item(all, r)) {
        const fdl_item *row = row_at(all, r);
        const fdl_tensor *tensor = &row->values[gathered->position].tensor;
        if (row->outcome != FDL_LIVE)
            continue;
        first = first ? first : row;
        for (int i = 0; i < column->ndim; i++) {
            if (!gathered->padding &&
                tensor->shape[i] != first->values[gathered->position].tensor.shape[i])
                return fail_unequal(plan, gathered, first, row, error);
            whole->shape[i + 1] = FDL_MAX(whole->shape[i + 1], tensor->shape[i]);
        }
        *payload_size += payload_of(tensor, rows_in_item(all, r));
    }
    for (int i = 0; gathered->padding && i < column->ndim; i++) {
        if (is_rounded(gathered, i))
            whole->shape[i + 1] =
                FDL_ROUND_UP(whole->shape[i + 1], gathered->padding->pad_multiple);
    }
    return FDL_OK;
}

static bool allocate(fdl_value *value, size_t payload_size, fdl_pool *pool)
{
    size_t size = 0;
    const fdl_tensor *tensor = &value->tensor;
    if (fdl_shape_size(tensor->dtype, tensor->ndim, tensor->shape, &size))
        value->tensor.data = value->buffer = fdl_buffer_new(pool, size + payload_size);
    return value->buffer != NULL;
}

static bool begin_padding(const gathered_column *gathered, int64_t rows, fdl_pool *pool)
{
    const int varying = fdl_column_varying(gathered->column);
    gathered->lengths->tensor =
        (fdl_tensor){NULL, FDL_INT64, FDL_HOST, varying > 1 ? 2 : 1, {rows, varying}};
    fdl_tensor_fill(&gathered->value->tensor, gathered->padding->pad_value);
    return allocate(gathered->lengths, 0, pool);
}

/* Copies the elements of one item's rows to `to`, and any payload to `*payload`, which moves past
 * it. */
static void copy_rows(const fdl_tensor *tensor, int64_t rows, void *to, char **payload)
{
    const int64_t count = rows * fdl_tensor_count(tensor);
    if (rows == 1 || count == 0) {
        fdl_tensor_copy(tensor, to, payload);
    } else if (!fdl_dtype_is_string(tensor->dtype)) {
        memcpy(to, tensor->data, (size_t)count * fdl_dtype_size(tensor->dtype));
    } else {
        const fdl_string *from = tensor->data;
        const size_t size = payload_of(tensor, rows);
        const char *old_bytes = from->data, *bytes = memcpy(*payload, old_bytes, size);
        for (int64_t i = 0; i < count; i++)
            ((fdl_string *)to)[i] = (fdl_string){bytes + (from[i].data - old_bytes), from[i].size};
        *payload += size;
    }
}

/* Copies each of one item's rows into its padded row of `size` bytes, and appends its lengths. */
static void pad_rows(const gathered_column *gathered, const fdl_value *value, int64_t rows,
                     char *to, size_t size, int64_t **lengths)
{
    const fdl_column *column = gathered->column;
    const size_t element_size = fdl_dtype_size(column->dtype);
    const int64_t *shape = rows > 1 ? value->buffer : value->tensor.shape;
    fdl_tensor row = value->tensor;
    for (int64_t r = 0; r < rows; r++, to += size, shape += column->ndim) {
        size_t row_size = element_size;
        for (int i = 0; i < column->ndim; i++) {
            row_size *= (size_t)(row.shape[i] = shape[i]);
            if (column->shape[i] == FDL_VARIES)
                *(*lengths)++ = shape[i];
        }
        if (column->ndim > 1)
            fdl_tensor_copy_into(&row, to, gathered->value->tensor.shape + 1);
        else if (row_size > 0)
            memcpy(to, row.data, row_size);
        row.data = (char *)row.data + row_size;
    }
}

/* `pool` is the one that the column needs, and `row_pool` the one that the rows' values are in. */
static fdl_status gather(const gathered_column *gathered, const row_set *all, const fdl_plan *plan,
                         fdl_pool *pool, const fdl_pool *row_pool, fdl_error *error)
{
    size_t payload_size = 0;
    FDL_TRY(measure(gathered, all, plan, &payload_size, error));
    fdl_tensor *whole = &gathered->value->tensor;
    if (!gathered->padding && pool == row_pool && all->live > 1 &&
        rows_in_item(all, 0) == all->live) { /* one item's value already is the column */
        fdl_value *rows = &row_at(all, 0)->values[gathered->position];
        whole->data = gathered->value->buffer = rows->buffer;
        rows->buffer = NULL;
        return FDL_OK;
    }
    if (!allocate(gathered->value, payload_size, pool) ||
        (gathered->padding && !begin_padding(gathered, all->live, pool)))
        return fdl_fail_memory(error);

    const size_t size = fdl_tensor_size(whole), row_size = size / (size_t)FDL_MAX(all->live, 1);
    char *to = whole->data, *payload = to + size;
    int64_t *lengths = gathered->padding ? gathered->lengths->tensor.data : NULL;
    for (int64_t r = 0; r < all->count; r += rows_in_item(all, r)) {
        fdl_value *value = &row_at(all, r)->values[gathered->position];
        if (row_at(all, r)->outcome != FDL_LIVE)
            continue;
        if (gathered->padding)
            pad_rows(gathered, value, rows_in_item(all, r), to, row_size, &lengths);
        else
            copy_rows(&value->tensor, rows_in_item(all, r), to, &payload);
        to += row_size * (size_t)rows_in_item(all, r);
        fdl_value_drop(value);
    }
    return FDL_OK;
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
    return measure(&gathered, &all, plan, &(size_t){0}, error);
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
            FDL_TRY(gather(&gathered, all, plan,
                           fdl_stage_column_pool(stage, stage->rows.ids[i], pool), pool, error));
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
