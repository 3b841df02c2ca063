#include "engine/collate.h"

#include <string.h>

#include "core/error.h"

/* The rows of a complete batch. */
typedef struct rows {
    void *items;
    int value_count;
    int64_t count, live;
} rows;

static fdl_item *row_at(const rows *all, int64_t index)
{
    return fdl_item_at(all->items, all->value_count, index);
}

static rows rows_of(const fdl_item *batch, const fdl_stage_plan *stage)
{
    return (rows){batch->rows, fdl_collate_gathered_count(stage->rows), batch->row_count};
}

int fdl_collate_gathered_count(const fdl_schema *schema)
{
    int count = 0;
    for (int i = 0; i < schema->count; i++)
        count += !fdl_schema_at(schema, i)->fixed;
    return count;
}

static void *new_array(fdl_pool *pool, int64_t count, size_t size)
{
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? NULL : fdl_buffer_new(pool, total);
}

bool fdl_collate_begin(fdl_item *batch, const fdl_stage_plan *stage, fdl_pool *pool)
{
    const fdl_schema *schema = stage->rows;
    for (int i = 0; i < schema->count; i++) {
        const fdl_field *field = fdl_schema_at(schema, i);
        if (!field->fixed)
            continue;
        batch->values[i].buffer = new_array(pool, stage->batch_rows, field->size);
        if (!batch->values[i].buffer)
            return false;
    }
    const size_t row_size = fdl_item_size(fdl_collate_gathered_count(schema));
    batch->rows = new_array(pool, stage->batch_rows, row_size);
    return batch->rows != NULL;
}

/* Moves the rows' faults to the batch, up to the first failure, and counts what is left. */
static void settle_fates(fdl_item *batch, rows *all)
{
    fdl_fault **end = &batch->faults;
    batch->samples = 0;
    for (int64_t r = 0; r < all->count && batch->fate == FDL_LIVE; r++) {
        fdl_item *row = row_at(all, r);
        for (*end = row->faults, row->faults = NULL; *end;)
            end = &(*end)->next;
        if (row->fate == FDL_FAILED)
            batch->fate = FDL_FAILED;
        if (row->fate == FDL_LIVE) {
            all->live++;
            batch->samples += row->samples;
        }
    }
}

static fdl_tensor stacked(void *data, const fdl_column *column, int64_t count, const int64_t *shape)
{
    fdl_tensor tensor = {data, column->dtype, FDL_HOST, column->ndim + 1, {count}};
    for (int i = 0; i < column->ndim; i++)
        tensor.shape[i + 1] = shape[i] == FDL_VARIES ? 0 : shape[i];
    return tensor;
}

static void close_gaps(fdl_value *value, const fdl_field *field, const rows *all)
{
    char *data = value->buffer;
    for (int64_t r = 0, filled = 0; filled < all->live && all->live < all->count; r++) {
        if (row_at(all, r)->fate == FDL_LIVE)
            memmove(data + filled++ * field->size, data + r * field->size, field->size);
    }
    value->tensor = stacked(data, &field->column, all->live, field->column.shape);
}

static fdl_status fail_unequal(const fdl_plan *plan, const fdl_column *column, int kept,
                               const fdl_item *first, const fdl_item *other, fdl_error *error)
{
    return fdl_fail(
        error, FDL_ERROR_USAGE,
        "column '%s' is %s in %s, but %s in %s; give them one shape before the batch (for "
        "images, add resize: {size: [height, width]} or a crop), or drop the column with select",
        column->name,
        fdl_type_text(column->dtype, column->ndim, first->values[kept].tensor.shape).text,
        fdl_plan_describe(plan, &first->ticket).message,
        fdl_type_text(column->dtype, column->ndim, other->values[kept].tensor.shape).text,
        fdl_plan_describe(plan, &other->ticket).message);
}

static fdl_status gather(fdl_value *value, const fdl_column *column, const rows *all, int kept,
                         const fdl_plan *plan, fdl_pool *pool, fdl_error *error)
{
    const fdl_item *first = NULL;
    size_t payload_size = 0;
    for (int64_t r = 0; r < all->count; r++) {
        const fdl_item *row = row_at(all, r);
        if (row->fate != FDL_LIVE)
            continue;
        first = first ? first : row;
        if (memcmp(row->values[kept].tensor.shape, first->values[kept].tensor.shape,
                   (size_t)column->ndim * sizeof(int64_t)) != 0)
            return fail_unequal(plan, column, kept, first, row, error);
        payload_size += fdl_tensor_payload(&row->values[kept].tensor);
    }

    const int64_t *shape = first ? first->values[kept].tensor.shape : column->shape;
    value->tensor = stacked(NULL, column, all->live, shape);
    const size_t size = fdl_tensor_size(&value->tensor);
    value->tensor.data = value->buffer = fdl_buffer_new(pool, size + payload_size);
    if (!value->buffer)
        return fdl_fail_memory(error);

    char *to = value->buffer, *payload = to + size;
    for (int64_t r = 0; r < all->count; r++) {
        fdl_item *row = row_at(all, r);
        if (row->fate != FDL_LIVE)
            continue;
        fdl_tensor_copy(&row->values[kept].tensor, to, &payload);
        to += fdl_tensor_size(&row->values[kept].tensor);
        fdl_value_drop(&row->values[kept]);
    }
    return FDL_OK;
}

void fdl_collate_finish(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                        fdl_pool *pool)
{
    rows all = rows_of(batch, stage);
    settle_fates(batch, &all);
    const fdl_operator *batcher = stage->batcher;
    if (batch->fate == FDL_LIVE && batcher->grouping.drop_last &&
        all.count < batcher->grouping.size)
        batch->fate = FDL_HOLE;

    for (int i = 0, kept = 0; i < stage->rows->count && batch->fate == FDL_LIVE; i++) {
        const fdl_field *field = fdl_schema_at(stage->rows, i);
        if (field->fixed) {
            close_gaps(&batch->values[i], field, &all);
            continue;
        }
        fdl_error error;
        const fdl_status status =
            gather(&batch->values[i], &field->column, &all, kept++, plan, pool, &error);
        if (status != FDL_OK) {
            fdl_operator_blame(batcher, status, &error);
            fdl_item_add_fault(batch, status, FDL_ON_ERROR_FAIL, error.message);
        }
    }
    /* Rows that have given up their faults and values need no visit. */
    if (batch->fate == FDL_LIVE && all.live == all.count)
        batch->row_count = 0;
    fdl_collate_clear(batch, stage);
}

void fdl_collate_clear(fdl_item *batch, const fdl_stage_plan *stage)
{
    const rows all = rows_of(batch, stage);
    for (int64_t r = 0; r < all.count; r++)
        fdl_item_clear(row_at(&all, r));
    fdl_buffer_release(batch->rows);
    batch->rows = NULL;
    batch->row_count = 0;
}
