#include "formats/arrow/value.h"

#include <inttypes.h>

#include "core/tensor.h"
#include "formats/arrow/span.h"

/* Moves from lists to their items. Each list must have `*length` items. If that is FDL_VARIES, the
 * first list sets it. */
static fdl_status enter_lists(span *slots, int64_t *length, fdl_error *error)
{
    int64_t first = 0, end = 0;
    if (slots->type->layout == FDL_ARROW_FIXED_LIST) {
        if (__builtin_mul_overflow(slots->first + slots->count, *length, &end))
            return fail_bounds(error);
        first = slots->first * *length;
    } else if (slots->count > 0) {
        const bool declared = *length != FDL_VARIES;
        first = end = offset_at(slots, slots->first);
        for (int64_t i = 1; i <= slots->count; i++) {
            const int64_t start = end;
            end = offset_at(slots, slots->first + i);
            if (start < 0 || end < start)
                return fail_bounds(error);
            *length = *length == FDL_VARIES ? end - start : *length;
            if (end - start != *length)
                return fdl_fail(error, FDL_ERROR_DATA,
                                "%s: a list has %" PRId64 " items, not %" PRId64,
                                declared ? "it lacks its declared shape" : "it is ragged",
                                end - start, *length);
        }
    }
    *length = *length == FDL_VARIES ? 0 : *length;
    FDL_TRY(descend(slots, slots->type->children, first, end - first, error));
    return refuse_null(slots, error);
}

static fdl_status read_element(span slot, void *to, bool *can_be_borrowed, fdl_error *error)
{
    if (slot.type->layout == FDL_ARROW_DICTIONARY) {
        const int64_t index = integer_at(slot.array->buffers[1], slot.type->dtype, slot.first);
        FDL_TRY(descend(&slot, slot.type->children, index, 1, error));
        FDL_TRY(refuse_null(&slot, error));
    }
    const char *data = slot.array->buffers[1];
    const int64_t end = slot.array->offset + slot.array->length, width = slot.type->width;
    const size_t size = fdl_dtype_size(slot.type->dtype);
    switch (slot.type->layout) {
    case FDL_ARROW_STRINGS:
        return slice_string(slot.array->buffers[2], offset_at(&slot, slot.first),
                            offset_at(&slot, slot.first + 1), offset_at(&slot, end), to,
                            can_be_borrowed, error);
    case FDL_ARROW_FIXED_STRINGS:
        return slice_string(data, slot.first * width, (slot.first + 1) * width, end * width, to,
                            can_be_borrowed, error);
    case FDL_ARROW_STRING_VIEWS:
        return read_view(slot.array, slot.first, to, can_be_borrowed, error);
    case FDL_ARROW_BITS:
        *(uint8_t *)to = bit_at(slot.array->buffers[1], slot.first);
        return FDL_OK;
    default:
        memcpy(to, data + (size_t)slot.first * size, size);
        return FDL_OK;
    }
}

/* Where an element of a permuted tensor is stored. */
static int64_t stored_index(const fdl_arrow_column *column, const fdl_tensor *tensor, int64_t index)
{
    int64_t places[FDL_MAX_DIMS] = {0}, lengths[FDL_MAX_DIMS] = {0}, stored = 0;
    for (int i = tensor->ndim - 1; i >= 0; i--) {
        lengths[column->order[i]] = tensor->shape[i];
        places[column->order[i]] = index % tensor->shape[i];
        index /= tensor->shape[i];
    }
    for (int i = 0; i < tensor->ndim; i++)
        stored = stored * lengths[i] + places[i];
    return stored;
}

static fdl_status read_elements(const fdl_arrow_column *column, const span *slots,
                                fdl_arena *scratch, fdl_arrow_value *value, fdl_error *error)
{
    const size_t size = fdl_dtype_size(value->tensor.dtype);
    if (slots->type->layout == FDL_ARROW_NUMBERS && !column->permuted && slots->count > 0) {
        value->tensor.data = (char *)slots->array->buffers[1] + (size_t)slots->first * size;
        value->can_be_borrowed = ((uintptr_t)value->tensor.data & (size - 1)) == 0;
        return FDL_OK;
    }
    char *to = value->tensor.data = fdl_arena_zeroed(scratch, (size_t)slots->count, size);
    if (!to)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < slots->count; i++, to += size) {
        const int64_t stored = column->permuted ? stored_index(column, &value->tensor, i) : i;
        const span slot = {slots->type, slots->array, slots->first + stored, 1};
        FDL_TRY(read_element(slot, to, &value->can_be_borrowed, error));
    }
    return FDL_OK;
}

/* Moves from a file's struct to its bytes, or else to its path. */
static fdl_status enter_file(const fdl_arrow_column *column, span *slot, bool *is_path,
                             fdl_error *error)
{
    span path = *slot;
    FDL_TRY(descend(slot, column->bytes, slot->first, 1, error));
    *is_path = has_null(slot);
    if (!*is_path)
        return FDL_OK;
    FDL_TRY(descend(&path, column->path, path.first, 1, error));
    *slot = path;
    return has_null(slot) ? fdl_fail(error, FDL_ERROR_DATA, "its bytes and its path are null")
                          : FDL_OK;
}

fdl_status fdl_arrow_value_find(const fdl_arrow_column *column, const struct ArrowArray *batch,
                                int64_t row, fdl_arena *scratch, fdl_arrow_value *value,
                                fdl_error *error)
{
    *value = (fdl_arrow_value){{.dtype = column->column.dtype, .ndim = column->column.ndim},
                               .can_be_borrowed = true};
    span slots = {NULL, batch, batch->offset + row, 1};
    FDL_TRY(locate(&slots, column->type, error));
    if (column->bytes)
        FDL_TRY(enter_file(column, &slots, &value->is_path, error));

    int64_t shape[FDL_MAX_DIMS];
    memcpy(shape, column->stored_shape, sizeof shape);
    for (int i = 0, dimension = 0; i < column->list_count; dimension += column->lists[i++].ndim) {
        int64_t length = column->lists[i].length;
        FDL_TRY(enter_lists(&slots, &length, error));
        if (shape[dimension] == FDL_VARIES)
            shape[dimension] = length;
    }
    for (int i = 0; i < value->tensor.ndim; i++)
        value->tensor.shape[i] = shape[column->order[i]];
    return read_elements(column, &slots, scratch, value, error);
}
