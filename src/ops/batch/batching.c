#include "ops/batch/batching.h"

#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/text.h"

/* From 2^53 on, the value may not be the integer that was typed. */
static bool can_pad(fdl_dtype dtype, double value)
{
    int64_t stored = 0;
    if (fdl_numbers_store(dtype, &value, &stored, 1) == 0)
        return false;
    return !fdl_dtype_is_integer(dtype) ||
           (fabs(value) < 0x1p53 && fdl_tensor_number(&(fdl_tensor){&stored, dtype}, 0) == value);
}

fdl_status fdl_padding_check(const fdl_column *column, double value, fdl_error *error)
{
    if (can_pad(column->dtype, value))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, and cannot be padded with %s",
                    column->name, fdl_dtype_name(column->dtype), fdl_format_float(value).text);
}

int64_t fdl_count_groups(const fdl_operator *op, int rank)
{
    return op->length == FDL_ENDLESS ? FDL_ENDLESS : FDL_VARIES;
}

static fdl_status declare_lengths(fdl_operator *op, const fdl_column *padded, fdl_error *error)
{
    FDL_TRY(fdl_padding_check(padded, op->as_batcher->pad_value, error));
    fdl_text name;
    fdl_text_set(&name, "%s_length", padded->name);
    const fdl_schema *rows = &op->inputs[0]->schema;
    const int existing = fdl_schema_find(rows, name.chars);
    const fdl_expander *splitter =
        existing < 0 ? NULL : op->run->operators[rows->fields[existing].writer].as_expander;
    if (splitter && splitter->splits_batches)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' still has the padding of an earlier batch, because that batch "
                        "was changed before it was split; cut it to '%s', and drop that column",
                        padded->name, name.chars);
    if (existing >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it adds a column '%s'; rename the one there is",
                        name.chars);
    const int varying = fdl_column_varying(padded);
    const fdl_column lengths = {name.chars, FDL_INT64, varying > 1 ? 2 : 1, {FDL_VARIES, varying}};
    return fdl_operator_declare(op, &lengths, NULL, error);
}

/* How unclear a padded column's lengths are, from least to most. An `axis` without a name applies
 * to the columns that are least clear, since the user gave it because of them. */
typedef enum ambiguity {
    ONE_OPEN_AXIS,
    SEVERAL_KNOWN_AXES, /* such as an image's height and width */
    UNCLEAR_AXES,
} ambiguity;

static bool any_padded_column_has_length(const fdl_operator *op)
{
    const fdl_schema *rows = &op->inputs[0]->schema;
    for (int i = 0; i < rows->count; i++) {
        const fdl_field *field = fdl_schema_at(rows, i);
        if (fdl_batcher_pads(op->as_batcher, field) && fdl_field_lengths(field).axes != 0)
            return true;
    }
    return false;
}

/* If the samples that were tried were alike in every padded column, that may have been
 * chance. Then those samples do not prove that a column has no length. */
static bool may_be_alike_by_chance(fdl_length_axes lengths, bool any_length)
{
    return !any_length && lengths.basis == FDL_LENGTHS_OBSERVED;
}

static ambiguity ambiguity_of(const fdl_field *field, bool any_length)
{
    if (may_be_alike_by_chance(fdl_field_lengths(field), any_length))
        return UNCLEAR_AXES;
    if (fdl_column_varying(&field->column) < 2)
        return ONE_OPEN_AXIS;
    return fdl_field_lengths(field).basis == FDL_LENGTHS_KNOWN ? SEVERAL_KNOWN_AXES : UNCLEAR_AXES;
}

/* A column takes an `axis` without a name if it is at least this ambiguous. If there is a main
 * column, the axis was given for that column, and applies to others only where they need
 * an axis. */
static ambiguity min_ambiguity_for_unnamed_axis(const fdl_operator *op, int main_column,
                                                bool any_length)
{
    const fdl_schema *rows = &op->inputs[0]->schema;
    ambiguity most = main_column >= 0 ? UNCLEAR_AXES : ONE_OPEN_AXIS;
    for (int i = 0; i < rows->count; i++) {
        const fdl_field *field = fdl_schema_at(rows, i);
        if (fdl_batcher_pads(op->as_batcher, field))
            most = FDL_MAX(most, ambiguity_of(field, any_length));
    }
    return most;
}

static fdl_status fail_alike(const fdl_column *column, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "column '%s' had one shape in all the samples that were tried, so it is not "
                    "clear whether it has a length to round up; give `axis: 0` if its first axis "
                    "is a length, or `axis: {%s: none}` to keep its shape",
                    column->name, column->name);
}

/* Gives each padded column of the batch the axes that are rounded up to the multiple. */
static fdl_status choose_length_axes(const fdl_batching *batching, int main_column,
                                     fdl_operator *op, fdl_error *error)
{
    const fdl_schema *rows = &op->inputs[0]->schema;
    FDL_TRY(fdl_axes_check_names(&batching->axis, rows, error));
    const bool any_length = any_padded_column_has_length(op);
    const ambiguity unnamed_from = min_ambiguity_for_unnamed_axis(op, main_column, any_length);
    for (int i = 0; i < rows->count; i++) {
        fdl_field field = *fdl_schema_at(rows, i);
        if (!fdl_batcher_pads(op->as_batcher, &field))
            continue;
        const bool is_main = rows->ids[i] == main_column;
        /* The main column has a length, even if the samples that were tried did not show it. */
        if (is_main && field.lengths.axes == 0)
            field.lengths.basis = FDL_LENGTHS_UNKNOWN;
        const bool takes_unnamed = is_main || ambiguity_of(&field, any_length) >= unnamed_from;
        fdl_length_axes *lengths = &op->schema.fields[rows->ids[i]].lengths;
        FDL_TRY(fdl_axes_find(&batching->axis, &field, takes_unnamed, lengths, error));
        if (batching->multiple > 1 && lengths->basis == FDL_LENGTHS_UNKNOWN)
            return fdl_axes_fail_unknown(&field.column, "to round up", error);
        if (batching->multiple > 1 && may_be_alike_by_chance(*lengths, any_length))
            return fail_alike(&field.column, error);
        lengths->axes = lengths->axes << 1 | 1; /* a batch has one more axis in front */
    }
    return FDL_OK;
}

fdl_status fdl_batching_open(const fdl_batching *batching, int64_t size, int main_column,
                             fdl_operator *op, fdl_error *error)
{
    const fdl_schema *rows = &op->inputs[0]->schema;
    const fdl_batcher batcher = {size, batching->drop_last, batching->multiple > 0, batching->value,
                                 batching->multiple};
    op->as_batcher = fdl_arena_copy(&op->arena, &batcher, sizeof batcher);
    if (!op->as_batcher)
        return fdl_fail_memory(error);
    op->batched = true;
    op->rereadable = false;
    op->last_selector = NULL;
    op->unit = 1;
    for (int i = 0; i < rows->count; i++) {
        fdl_column column = fdl_schema_at(rows, i)->column;
        memmove(column.shape + 1, column.shape, sizeof column.shape - sizeof column.shape[0]);
        column.shape[0] = FDL_VARIES; /* a last batch, or one with skipped samples, is shorter */
        column.ndim++;
        FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
    }
    for (int i = 0; i < rows->count; i++) {
        if (fdl_batcher_pads(op->as_batcher, fdl_schema_at(rows, i)))
            FDL_TRY(declare_lengths(op, &fdl_schema_at(rows, i)->column, error));
    }
    return choose_length_axes(batching, main_column, op, error);
}
