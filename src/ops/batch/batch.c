#include "ops/batch/batch.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/text.h"
#include "device/image/render.h"

typedef struct batch {
    fdl_batching batching;
    int64_t size;
} batch;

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
    if (fdl_schema_find(&op->schema, name.chars) >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it adds a column '%s'; rename the one there is",
                        name.chars);
    const int varying = fdl_column_varying(padded);
    const fdl_column lengths = {name.chars, FDL_INT64, varying > 1 ? 2 : 1, {FDL_VARIES, varying}};
    return fdl_operator_declare(op, &lengths, NULL, error);
}

/* How unclear a padded column's lengths are, from least to most. An `axis` without a name applies
 * to the columns that are least clear, since the user gave it for their sake. */
typedef enum doubt {
    ONE_OPEN_AXIS,
    SEVERAL_KNOWN_AXES, /* such as an image's height and width */
    UNCLEAR_AXES,
} doubt;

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

/* If the samples that were tried were alike in every padded column, they may have been so by
 * chance. Then they do not show that a column has no length. */
static bool alike_by_chance(fdl_length_axes lengths, bool any_length)
{
    return !any_length && lengths.basis == FDL_LENGTHS_OBSERVED;
}

static doubt doubt_about(const fdl_field *field, bool any_length)
{
    if (alike_by_chance(fdl_field_lengths(field), any_length))
        return UNCLEAR_AXES;
    if (fdl_column_varying(&field->column) < 2)
        return ONE_OPEN_AXIS;
    return fdl_field_lengths(field).basis == FDL_LENGTHS_KNOWN ? SEVERAL_KNOWN_AXES : UNCLEAR_AXES;
}

/* The least doubt at which a column takes an `axis` without a name. With a main column, the axis
 * was given for that one, and goes to others only if they have to have it. */
static doubt doubt_for_unnamed_axis(const fdl_operator *op, int main_column, bool any_length)
{
    const fdl_schema *rows = &op->inputs[0]->schema;
    doubt most = main_column >= 0 ? UNCLEAR_AXES : ONE_OPEN_AXIS;
    for (int i = 0; i < rows->count; i++) {
        const fdl_field *field = fdl_schema_at(rows, i);
        if (fdl_batcher_pads(op->as_batcher, field))
            most = FDL_MAX(most, doubt_about(field, any_length));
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
static fdl_status settle_lengths(const fdl_batching *batching, int main_column, fdl_operator *op,
                                 fdl_error *error)
{
    const fdl_schema *rows = &op->inputs[0]->schema;
    FDL_TRY(fdl_axes_check_names(&batching->axis, rows, error));
    const bool any_length = any_padded_column_has_length(op);
    const doubt unnamed_from = doubt_for_unnamed_axis(op, main_column, any_length);
    for (int i = 0; i < rows->count; i++) {
        fdl_field field = *fdl_schema_at(rows, i);
        if (!fdl_batcher_pads(op->as_batcher, &field))
            continue;
        const bool is_main = rows->ids[i] == main_column;
        /* The main column has a length, even if the samples that were tried did not show it. */
        if (is_main && field.lengths.axes == 0)
            field.lengths.basis = FDL_LENGTHS_UNKNOWN;
        const bool takes_unnamed = is_main || doubt_about(&field, any_length) >= unnamed_from;
        fdl_length_axes *lengths = &op->schema.fields[rows->ids[i]].lengths;
        FDL_TRY(fdl_axes_find(&batching->axis, &field, takes_unnamed, lengths, error));
        if (batching->multiple > 1 && lengths->basis == FDL_LENGTHS_UNKNOWN)
            return fdl_axes_fail_unknown(&field.column, "to round up", error);
        if (batching->multiple > 1 && alike_by_chance(*lengths, any_length))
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
    op->head = NULL;
    op->unit = 1;
    for (int i = 0; i < rows->count; i++) {
        fdl_column column = fdl_schema_at(rows, i)->column;
        memmove(column.shape + 1, column.shape, sizeof column.shape - sizeof column.shape[0]);
        column.shape[0] = FDL_VARIES; /* a last batch, or one with skipped samples, is shorter */
        column.ndim++;
        int id = -1;
        FDL_TRY(fdl_operator_declare(op, &column, &id, error));
        const fdl_rendering *rendering = fdl_schema_at(rows, i)->rendering;
        if (rendering && rendering->dtype == FDL_BYTES)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "column '%s' holds files on a device; put decode_image before this",
                            column.name);
        op->schema.fields[id].on_device =
            rendering && fdl_renderer_keeps_batches(rendering->renderer);
    }
    for (int i = 0; i < rows->count; i++) {
        if (fdl_batcher_pads(op->as_batcher, fdl_schema_at(rows, i)))
            FDL_TRY(declare_lengths(op, &fdl_schema_at(rows, i)->column, error));
    }
    return settle_lengths(batching, main_column, op, error);
}

static int64_t count_steps(const fdl_operator *op, int rank)
{
    return op->length;
}

/* With random access, a rank that would run out a step early holds a sample back for it. */
static fdl_status settle_steps(const batch *self, fdl_operator *op, fdl_error *error)
{
    const fdl_operator *input = op->inputs[0];
    const int world = op->run->world, shortest = fdl_lengths_shortest(input->lengths, world);
    const int64_t least = input->lengths[shortest], most = fdl_lengths_most(input->lengths, world);
    const bool drop_last = self->batching.drop_last;
    const int64_t steps = op->length = fdl_batcher_steps(op->as_batcher, least, most);
    if (steps == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "drop_last leaves nothing: an epoch has %" PRId64
                        " samples%s, and a batch needs %" PRId64,
                        least, world > 1 ? " on a rank" : "", self->size);

    const bool can_even_out = input->head && (drop_last || input->unit == 1);
    const int64_t alone = drop_last ? most / self->size : FDL_DIVIDE_UP(least, self->size);
    if (least < steps || (alone != steps && !can_even_out))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "rank %d has %" PRId64 " samples and another has %" PRId64
                        ", which cannot make the same number of steps; " FDL_EVEN_OUT,
                        shortest, least, most);
    return fdl_operator_count_ranks(op, count_steps, error);
}

static fdl_status open_batch(void *state, fdl_operator *op, fdl_error *error)
{
    const batch *self = state;
    if (op->unit > 1 && self->size != op->unit)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "classes_per_batch makes batches of %" PRId64 ", so that must be the size",
                        op->unit);
    FDL_TRY(fdl_batching_open(&self->batching, self->size, -1, op, error));
    /* The size is saved apart, since a resume may change it. */
    FDL_TRY(fdl_operator_identify(op, self->batching.drop_last ? "batch drop_last=true" : "batch",
                                  error));
    return op->length < 0 ? FDL_OK : settle_steps(self, op, error);
}

#define SIZE_PARAM                                                          \
    FDL_PARAM(batch, size, INT), .required = true, .min = 1, .max = 0x1p30, \
                                 .help = "Samples in a batch."

#define DROP_LAST_HELP "Whether to drop an epoch's last step if it is incomplete, on all ranks."

const fdl_descriptor fdl_batch_op = {
    .name = "batch",
    .help = "Stacks samples along a new first dimension. A batch never spans two epochs. The "
            "operators after it work on whole batches.",
    .params = (const fdl_param[]){{SIZE_PARAM}, {FDL_DROP_LAST_PARAM, .help = DROP_LAST_HELP}, {0}},
    .state_size = sizeof(batch),
    .open = open_batch,
};

const fdl_descriptor fdl_pad_batch_op = {
    .name = "pad_batch",
    .help = "Makes batches, padding each numeric column whose shape varies to the longest in the "
            "batch. A new column `NAME_length` has each sample's own size along each axis that the "
            "column's type leaves open.",
    .params =
        (const fdl_param[]){
            {SIZE_PARAM},
            {FDL_DROP_LAST_PARAM, .help = DROP_LAST_HELP},
            {FDL_PAD_VALUE_PARAM},
            {FDL_PAD_MULTIPLE_PARAM},
            {FDL_PAD_AXIS_PARAM},
            {0},
        },
    .state_size = sizeof(batch),
    .open = open_batch,
};
