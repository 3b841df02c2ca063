/* Storing a row group, or packed rows, in a batch column by column. gather.h describes the values
 * that several rows share. */
#include <string.h>

#include "core/clock.h"
#include "engine/run/collate.h"
#include "engine/run/packed_rows.h"
#include "engine/run/row_group.h"

enum {
    MAX_PACKED_ROWS = 256, /* stored at once, so that they stay in the CPU's cache */
};

static bool is_padded(const fdl_worker *worker, int id)
{
    return fdl_batcher_pads(worker->stage->batcher->as_batcher, &worker->stage->rows.fields[id]);
}

/* How many of these rows have the shape of the first. */
static int64_t count_equal_shapes(const fdl_values *values, int64_t first, int64_t count)
{
    const int ndim = values->column->ndim;
    const int64_t *shapes = values->shapes + first * ndim;
    for (int64_t i = ndim; i < count * ndim; i++) {
        if (shapes[i] != shapes[i - ndim])
            return i / ndim;
    }
    return count;
}

/* How many rows one item can stand for, up to `most`. A row of another shape gets an item of its
 * own unless it is padded, so that the batch's error can name it. */
static int64_t count_alike_rows(const fdl_worker *worker, int64_t first, int64_t most)
{
    const fdl_columns *columns = &worker->group.columns;
    const fdl_row_mark *marks = columns->marks ? columns->marks + first : NULL;
    int64_t count = marks ? 0 : most;
    while (count < most && !marks[count].failure && !marks[count].dropped)
        count++;
    const fdl_schema *schema = &worker->stage->rows;
    for (int i = 0; worker->gathered_count > 0 && i < schema->count; i++) {
        const fdl_values *values = &columns->by_id[schema->ids[i]].values;
        if (values->shapes && !is_padded(worker, schema->ids[i]))
            count = count_equal_shapes(values, first, count);
    }
    return count;
}

/* Gives the output slot of a gathered column one value for several rows. False when out of memory.
 */
static bool store_gathered(fdl_worker *worker, const fdl_column_state *column, int id,
                           int64_t first, int64_t count)
{
    fdl_value *value = worker->sample.output_slots[id].kept;
    const fdl_values *values = &column->values;
    const int ndim = values->column->ndim;
    const int64_t start = fdl_values_count(values, first),
                  elements = fdl_values_count(values, first + count) - start;
    const bool holds_strings = fdl_dtype_is_string(values->column->dtype);
    const size_t element_size = fdl_dtype_size(values->column->dtype),
                 size = holds_strings ? fdl_column_strings_size(column, start, elements)
                                      : (size_t)elements * element_size;
    const int64_t listed = count > 1 && is_padded(worker, id) ? count : 0;
    const size_t shapes_size = (size_t)(listed * ndim) * sizeof(int64_t);
    int64_t *shapes = value->buffer = fdl_buffer_new(worker->sample.pool, shapes_size + size);
    if (!shapes)
        return false;
    worker->result_bytes += shapes_size + size;

    fdl_tensor *tensor = &value->tensor;
    *tensor = (fdl_tensor){(char *)shapes + shapes_size, values->column->dtype, FDL_HOST, ndim};
    for (int i = 0; i < ndim; i++) {
        int64_t longest = fdl_values_shape(values, first)[i];
        for (int64_t row = 0; row < listed; row++) {
            shapes[row * ndim + i] = fdl_values_shape(values, first + row)[i];
            longest = FDL_MAX(longest, shapes[row * ndim + i]);
        }
        tensor->shape[i] = longest;
    }
    if (holds_strings)
        fdl_column_copy_strings(column, start, elements, tensor->data);
    else
        memcpy(tensor->data, (const char *)values->data + (size_t)start * element_size, size);
    return true;
}

int64_t fdl_row_group_store(fdl_worker *worker, const fdl_claim *claim, int64_t first)
{
    if (!fdl_row_group_is_stored_by_columns(worker) || claim->replay)
        return 0;
    const fdl_stage_plan *stage = worker->stage;
    const fdl_row_group *group = &worker->group;
    const fdl_columns *columns = &group->columns;
    const int64_t place = group->first_row + first, row = place % stage->batch_rows;
    const int64_t count =
        count_alike_rows(worker, first, FDL_MIN(columns->count - first, stage->batch_rows - row));
    if (count == 0)
        return 0;
    const int64_t before = group->timed ? fdl_now() : 0;
    fdl_item *batch = fdl_item_at(group->batch, stage->output->count, place / stage->batch_rows);
    fdl_item *item = fdl_worker_begin_row(worker, batch, row);
    item->ticket = columns->tickets[first];
    fdl_claim_origin(claim, worker->sampler, group->first + first, &item->origin);
    item->samples = count;
    item->combined = count * worker->plan->run.world;
    item->extra_rows = count - 1;
    item->after = (fdl_progress){item->origin.pass, item->origin.slot + count};

    for (int i = 0; i < stage->rows.count; i++) {
        const int id = stage->rows.ids[i];
        const fdl_output_slot *slot = &worker->sample.output_slots[id];
        const size_t size = slot->row ? stage->rows.fields[id].size : 0;
        const char *numbers = (const char *)columns->by_id[id].values.data + (size_t)first * size;
        if (slot->row && slot->row != numbers)
            memcpy(slot->row, numbers, (size_t)count * size);
        else if (!slot->row && !store_gathered(worker, &columns->by_id[id], id, first, count))
            item->outcome = FDL_FAILED;
    }
    if (group->timed)
        fdl_worker_counts(worker, stage->end_operator - 1)->timed_ns += fdl_now() - before;
    return count;
}

static void store_packed_columns(fdl_worker *worker, const uint8_t **rows, int64_t count,
                                 fdl_item *item)
{
    const fdl_schema *schema = &worker->stage->rows;
    fdl_string strings[MAX_PACKED_ROWS];
    for (int i = 0; i < schema->count; i++) {
        const fdl_field *field = fdl_schema_at(schema, i);
        const fdl_output_slot *slot = &worker->sample.output_slots[schema->ids[i]];
        if (field->fixed) {
            fdl_packed_rows_take_numbers(rows, count, field->size, slot->row);
            continue;
        }
        fdl_packed_rows_take_strings(rows, count, strings);
        const fdl_column_state column = {{&field->column, strings}, .lent = strings};
        if (!store_gathered(worker, &column, schema->ids[i], 0, count))
            item->outcome = FDL_FAILED;
    }
}

int64_t fdl_row_group_store_packed(fdl_worker *worker, const fdl_claim *claim, int64_t first,
                                   fdl_item *batch, int64_t batch_row)
{
    const int64_t left = FDL_MIN(claim->count - first, worker->stage->batch_rows - batch_row);
    const uint8_t *rows[MAX_PACKED_ROWS];
    int64_t count = 0;
    for (; count < FDL_MIN(left, MAX_PACKED_ROWS); count++) {
        const fdl_item *input = fdl_claim_input(claim, first + count);
        if (input->outcome != FDL_LIVE)
            break;
        rows[count] = input->values->tensor.data;
        __builtin_prefetch(rows[count]);
    }
    if (count == 0)
        return 0;

    const int64_t before = fdl_now();
    fdl_item *item = fdl_worker_begin_row(worker, batch, batch_row);
    item->extra_rows = count - 1;
    store_packed_columns(worker, rows, count, item);
    for (int64_t i = 0; i < count; i++) {
        fdl_item *input = fdl_claim_input(claim, first + i);
        item->samples += input->samples;
        item->combined += input->combined;
        fdl_item_inherit(item, input, i == 0);
        if (i == count - 1)
            item->after = fdl_progress_take(&input->after);
        fdl_item_clear(input);
    }
    fdl_worker_counts(worker, worker->stage->end_operator - 1)->timed_ns += fdl_now() - before;
    return count;
}
