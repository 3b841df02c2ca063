#include "formats/arrow/value.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/tensor.h"

/* Neighbouring slots of an array. */
typedef struct span {
    const fdl_arrow_type *type;
    const struct ArrowArray *array;
    int64_t first; /* an index into its buffers, which includes the array's offset */
    int64_t count;
} span;

/* A short string lies in the last twelve bytes of its view. */
typedef struct string_view {
    int32_t size;
    char prefix[4];
    int32_t buffer, offset;
} string_view;

static fdl_status fail_bounds(fdl_error *error)
{
    fdl_error_set(error, "its offsets or indices are out of bounds");
    return FDL_ERROR_DATA;
}

static bool bit_at(const uint8_t *bits, int64_t slot)
{
    return bits[slot / 8] >> slot % 8 & 1;
}

/* Arrow only recommends that buffers be aligned. */
static int64_t integer_at(const char *buffer, fdl_dtype dtype, int64_t slot)
{
    int64_t bits = 0;
    const size_t size = fdl_dtype_size(dtype);
    memcpy(&bits, buffer + (size_t)slot * size, size);
    return fdl_dtype_is_64_bit_integer(dtype)
               ? bits
               : (int64_t)fdl_tensor_number(&(fdl_tensor){&bits, dtype}, 0);
}

static int64_t offset_at(const span *slots, int64_t slot)
{
    const char *offsets = slots->array->buffers[1];
    int32_t small = 0;
    int64_t large = 0;
    if (slots->type->large)
        memcpy(&large, offsets + (size_t)slot * sizeof large, sizeof large);
    else
        memcpy(&small, offsets + (size_t)slot * sizeof small, sizeof small);
    return slots->type->large ? large : small;
}

static bool has_null(const span *slots)
{
    if (slots->type->layout == FDL_ARROW_NULLS)
        return true;
    const uint8_t *valid = slots->array->null_count != 0 ? slots->array->buffers[0] : NULL;
    for (int64_t i = 0; valid && i < slots->count; i++) {
        if (!bit_at(valid, slots->first + i))
            return true;
    }
    return false;
}

static fdl_status refuse_null(const span *slots, fdl_error *error)
{
    if (!has_null(slots))
        return FDL_OK;
    const fdl_arrow_type *parent = slots->type->parent;
    const bool item =
        parent && parent->layout != FDL_ARROW_STRUCT && parent->layout != FDL_ARROW_DICTIONARY;
    return fdl_fail(error, FDL_ERROR_DATA, item ? "it holds a null" : "it is null");
}

/* Moves to slots of a child, which are counted from the child's own offset. */
static fdl_status descend(span *slots, const fdl_arrow_type *child, int64_t first, int64_t count,
                          fdl_error *error)
{
    const struct ArrowArray *array = slots->type->layout == FDL_ARROW_DICTIONARY
                                         ? slots->array->dictionary
                                         : slots->array->children[child - slots->type->children];
    if (first < 0 || count < 0 || first > array->length - count)
        return fail_bounds(error);
    *slots = (span){child, array, array->offset + first, count};
    return FDL_OK;
}

/* Moves from rows of the batch to their slots of `type`, through the structs between. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static fdl_status locate(span *slot, const fdl_arrow_type *type, fdl_error *error)
{
    if (type->parent) {
        FDL_TRY(locate(slot, type->parent, error));
        FDL_TRY(descend(slot, type, slot->first, slot->count, error));
    } else {
        slot->type = type;
    }
    return refuse_null(slot, error);
}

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

/* The bytes from `start` to `end` of a buffer of which `limit` may be read. */
static fdl_status slice_string(const char *buffer, int64_t start, int64_t end, int64_t limit,
                               fdl_string *string, bool *can_be_borrowed, fdl_error *error)
{
    if (start < 0 || end < start || end > limit || (end > start && !buffer))
        return fail_bounds(error);
    *string = (fdl_string){end > start ? buffer + start : "", (size_t)(end - start)};
    *can_be_borrowed &= end == start || (end < limit && buffer[end] == '\0');
    return FDL_OK;
}

/* The buffer of views is followed by the buffers that the views point into. The last buffer holds
 * the sizes of those. */
static fdl_status read_view(const span *slot, fdl_string *string, bool *can_be_borrowed,
                            fdl_error *error)
{
    const struct ArrowArray *array = slot->array;
    string_view view;
    const char *own = (const char *)array->buffers[1] + (size_t)slot->first * sizeof view;
    memcpy(&view, own, sizeof view);
    const int64_t inline_size = sizeof view - sizeof view.size;
    if (view.size <= inline_size)
        return slice_string(own + sizeof view.size, 0, view.size, inline_size, string,
                            can_be_borrowed, error);
    const char *sizes = array->buffers[array->n_buffers - 1];
    if (view.buffer < 0 || view.buffer >= array->n_buffers - 3 || !sizes)
        return fail_bounds(error);
    return slice_string(array->buffers[2 + view.buffer], view.offset,
                        (int64_t)view.offset + view.size, integer_at(sizes, FDL_INT64, view.buffer),
                        string, can_be_borrowed, error);
}

static inline __attribute__((always_inline)) fdl_status
read_element(span slot, void *to, bool *can_be_borrowed, fdl_error *error)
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
        return read_view(&slot, to, can_be_borrowed, error);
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

/* Strings that lie end to end need only their offsets checked. */
static bool slice_strings(const span *slots, fdl_string *strings)
{
    const char *bytes = slots->array->buffers[2];
    int64_t start = offset_at(slots, slots->first);
    if (start < 0 || !bytes)
        return false;
    for (int64_t i = 0; i < slots->count; i++) {
        const int64_t end = offset_at(slots, slots->first + i + 1);
        if (end < start)
            return false;
        strings[i] = (fdl_string){bytes + start, (size_t)(end - start)};
        start = end;
    }
    return start <= offset_at(slots, slots->array->offset + slots->array->length);
}

bool fdl_arrow_values_read(const fdl_arrow_column *column, const struct ArrowArray *batch,
                           int64_t first_row, int64_t count, void *to)
{
    span slots = {NULL, batch, batch->offset + first_row, count};
    if (column->list_count > 0 || column->bytes || locate(&slots, column->type, NULL) != FDL_OK)
        return false;
    if (slots.type->layout == FDL_ARROW_STRINGS)
        return slice_strings(&slots, to);
    const size_t size = fdl_dtype_size(column->column.dtype);
    if (slots.type->layout == FDL_ARROW_NUMBERS) {
        memcpy(to, (const char *)slots.array->buffers[1] + (size_t)slots.first * size,
               (size_t)count * size);
        return true;
    }
    for (int64_t i = 0; i < count; i++) {
        const span slot = {slots.type, slots.array, slots.first + i, 1};
        if (read_element(slot, (char *)to + (size_t)i * size, &(bool){false}, NULL) != FDL_OK)
            return false;
    }
    return true;
}
