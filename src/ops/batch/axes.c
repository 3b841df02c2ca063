#include "ops/batch/axes.h"

#include <string.h>

#include "core/error.h"
#include "core/number.h"
#include "image/kernels/pixels.h"

unsigned fdl_axes_varying(const fdl_column *column)
{
    unsigned axes = 0;
    for (int i = 0; i < column->ndim; i++)
        axes |= (unsigned)(column->shape[i] == FDL_VARIES) << i;
    return axes;
}

void fdl_seen_shapes_add(fdl_seen_shapes *shapes, const fdl_tensor *value)
{
    for (int i = 0; i < value->ndim; i++) {
        if (value->shape[i] != shapes->last[i])
            shapes->varied |= shapes->seen & 1U << i;
        shapes->seen |= 1U << i;
        shapes->last[i] = value->shape[i];
        if (value->shape[i] == 0)
            break; /* an empty list says nothing about the lists inside it */
    }
}

/* An entry that was given no name has its value as its name. */
static bool has_name(const fdl_list *axis, int entry)
{
    return strcmp(axis->names[entry], axis->texts[entry]) != 0;
}

fdl_status fdl_axes_check_names(const fdl_list *axis, const fdl_schema *schema, fdl_error *error)
{
    for (int i = 0; i < axis->count; i++) {
        if (has_name(axis, i) &&
            fdl_schema_require(schema, axis->names[i], &(int){0}, error) != FDL_OK)
            return fdl_fail_within(error, FDL_ERROR_USAGE, "axis: ");
    }
    return FDL_OK;
}

static fdl_status add_axis(const char *text, const fdl_column *column, fdl_length_axes *lengths,
                           fdl_error *error)
{
    const unsigned varying = fdl_axes_varying(column);
    lengths->basis = FDL_LENGTHS_KNOWN;
    if (strcmp(text, "all") == 0 || strcmp(text, "none") == 0) {
        lengths->axes |= strcmp(text, "all") == 0 ? varying : 0;
        return FDL_OK;
    }
    int64_t number = 0;
    if (!fdl_parse_int(text, &number))
        return fdl_fail(error, FDL_ERROR_USAGE, "axis: '%s' is not a number, `all` or `none`",
                        text);
    const int64_t axis = number < 0 ? number + column->ndim : number;
    if (axis < 0 || axis >= column->ndim)
        return fdl_fail(error, FDL_ERROR_USAGE, "axis: column '%s' is %s, which has no axis %s",
                        column->name, fdl_column_type_text(column).text, text);
    if (varying && column->shape[axis] != FDL_VARIES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "axis: column '%s' is %s, whose axis %s does not vary", column->name,
                        fdl_column_type_text(column).text, text);
    lengths->axes |= 1U << axis;
    return FDL_OK;
}

/* A type that fixes some axes was written by someone who knew which vary. The exception is a short
 * last axis after two open ones, which Python takes for an image's channels. With pixels that is
 * right, but other numbers may be keypoints, as in [n, 17, 3]. */
static bool type_tells_lengths(const fdl_column *column)
{
    const int varying = fdl_column_varying(column);
    const bool like_image = column->ndim == 3 && varying == 2 && column->shape[2] != FDL_VARIES &&
                            column->shape[2] <= FDL_MAX_CHANNELS;
    if (like_image)
        return column->dtype == FDL_UINT8 || column->dtype == FDL_UINT16;
    return varying < 2 || varying < column->ndim;
}

fdl_length_axes fdl_field_lengths(const fdl_field *field)
{
    fdl_length_axes lengths = field->lengths;
    if (field->planar ||
        (lengths.basis == FDL_LENGTHS_UNKNOWN && type_tells_lengths(&field->column)))
        lengths = FDL_EVERY_VARYING_AXIS;
    lengths.axes &= fdl_axes_varying(&field->column);
    return lengths;
}

fdl_status fdl_axes_find(const fdl_list *axis, const fdl_field *field, bool takes_unnamed,
                         fdl_length_axes *lengths, fdl_error *error)
{
    *lengths = (fdl_length_axes){0};
    for (int i = 0; i < axis->count; i++) {
        if (has_name(axis, i) && strcmp(axis->names[i], field->column.name) == 0)
            return add_axis(axis->texts[i], &field->column, lengths, error);
    }
    for (int i = 0; takes_unnamed && i < axis->count; i++) {
        if (!has_name(axis, i))
            FDL_TRY(add_axis(axis->texts[i], &field->column, lengths, error));
    }
    if (lengths->basis == FDL_LENGTHS_UNKNOWN)
        *lengths = fdl_field_lengths(field);
    return FDL_OK;
}

fdl_status fdl_axes_fail_unknown(const fdl_column *column, const char *action, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "column '%s' is %s, so it is not clear which axis is the length %s; give "
                    "`axis: 0` for [length, features], or `axis: -1` for [features, length]",
                    column->name, fdl_column_type_text(column).text, action);
}
