#include "engine/run/gather.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"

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

fdl_status fdl_gather_measure(const gathered_column *gathered, const row_set *all,
                              const fdl_plan *plan, size_t *payload_size, fdl_error *error)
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
    if (!fdl_shape_size(tensor->dtype, tensor->ndim, tensor->shape, &size))
        return false;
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

fdl_status fdl_gather(const gathered_column *gathered, const row_set *all, const fdl_plan *plan,
                      fdl_pool *pool, const fdl_pool *row_pool, fdl_error *error)
{
    size_t payload_size = 0;
    FDL_TRY(fdl_gather_measure(gathered, all, plan, &payload_size, error));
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
