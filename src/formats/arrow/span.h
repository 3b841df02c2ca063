/* Moving through the arrays of a record batch, with every offset checked. This is what value.c and
 * cells.c share. */
#ifndef FDL_FORMATS_ARROW_SPAN_H
#define FDL_FORMATS_ARROW_SPAN_H

#include <string.h>

#include "core/error.h"
#include "formats/arrow/schema.h"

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

static inline fdl_status fail_bounds(fdl_error *error)
{
    fdl_error_set(error, "its offsets or indices are out of bounds");
    return FDL_ERROR_DATA;
}

static inline bool bit_at(const uint8_t *bits, int64_t slot)
{
    return bits[slot >> 3] >> (slot & 7) & 1;
}

/* Arrow only recommends that buffers be aligned. */
static inline int64_t integer_at(const char *buffer, fdl_dtype dtype, int64_t slot)
{
#define LOAD(name, type)                                                      \
    case name: {                                                              \
        type integer;                                                         \
        memcpy(&integer, buffer + (size_t)slot * sizeof(type), sizeof(type)); \
        return (int64_t)integer;                                              \
    }
    switch (dtype) {
        LOAD(FDL_INT8, int8_t)
        LOAD(FDL_UINT8, uint8_t)
        LOAD(FDL_INT16, int16_t)
        LOAD(FDL_UINT16, uint16_t)
        LOAD(FDL_INT32, int32_t)
        LOAD(FDL_UINT32, uint32_t)
    default:
        LOAD(FDL_INT64, int64_t)
    }
#undef LOAD
}

static inline int64_t offset_at(const span *slots, int64_t slot)
{
    return integer_at(slots->array->buffers[1], slots->type->large ? FDL_INT64 : FDL_INT32, slot);
}

/* A bit for each slot, which is 0 for a null. NULL if no slot is null. */
static inline const uint8_t *validity_of(const struct ArrowArray *array)
{
    return array->null_count != 0 ? array->buffers[0] : NULL;
}

static inline bool has_null(const span *slots)
{
    if (slots->type->layout == FDL_ARROW_NULLS)
        return true;
    const uint8_t *valid = validity_of(slots->array);
    for (int64_t i = 0; valid && i < slots->count; i++) {
        if (!bit_at(valid, slots->first + i))
            return true;
    }
    return false;
}

static inline fdl_status refuse_null(const span *slots, fdl_error *error)
{
    if (!has_null(slots))
        return FDL_OK;
    const fdl_arrow_type *parent = slots->type->parent;
    const bool item =
        parent && parent->layout != FDL_ARROW_STRUCT && parent->layout != FDL_ARROW_DICTIONARY;
    return fdl_fail(error, FDL_ERROR_DATA, item ? "it holds a null" : "it is null");
}

/* Moves to slots of a child, which are counted from the child's own offset. */
static inline fdl_status descend(span *slots, const fdl_arrow_type *child, int64_t first,
                                 int64_t count, fdl_error *error)
{
    const struct ArrowArray *array = slots->type->layout == FDL_ARROW_DICTIONARY
                                         ? slots->array->dictionary
                                         : slots->array->children[child->place];
    if (first < 0 || count < 0 || first > array->length - count)
        return fail_bounds(error);
    *slots = (span){child, array, array->offset + first, count};
    return FDL_OK;
}

/* Moves from rows of the batch to their slots of `type`, through the structs between. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static inline fdl_status locate(span *slot, const fdl_arrow_type *type, fdl_error *error)
{
    if (type->parent) {
        FDL_TRY(locate(slot, type->parent, error));
        FDL_TRY(descend(slot, type, slot->first, slot->count, error));
    } else {
        slot->type = type;
    }
    return refuse_null(slot, error);
}

/* The bytes from `start` to `end` of a buffer of which `limit` may be read. `can_be_borrowed` may
 * be NULL. */
static inline fdl_status slice_string(const char *buffer, int64_t start, int64_t end, int64_t limit,
                                      fdl_string *string, bool *can_be_borrowed, fdl_error *error)
{
    if (start < 0 || end < start || end > limit || (end > start && !buffer))
        return fail_bounds(error);
    *string = (fdl_string){end > start ? buffer + start : "", (size_t)(end - start)};
    if (can_be_borrowed)
        *can_be_borrowed &= end == start || (end < limit && buffer[end] == '\0');
    return FDL_OK;
}

/* The buffer of views is followed by the buffers that the views point into. The last buffer holds
 * the sizes of those. */
static inline fdl_status read_view(const struct ArrowArray *array, int64_t slot, fdl_string *string,
                                   bool *can_be_borrowed, fdl_error *error)
{
    string_view view;
    const char *own = (const char *)array->buffers[1] + (size_t)slot * sizeof view;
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

#endif
