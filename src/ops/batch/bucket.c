#include "core/base.h"
#include "core/error.h"
#include "ops/batch/open_batches.h"

enum {
    MAX_BOUNDARIES = 1024,
};

typedef struct bucket {
    fdl_batching batching;
    int column;
    fdl_list boundaries, size;
    int64_t tokens;

    int position; /* of the column among the values of an input sample */
    int axis;     /* the column's axis that is its length */
} bucket;

static fdl_status measure(const fdl_operator *op, const fdl_input_cursor *input, int64_t *length,
                          fdl_error *error)
{
    const bucket *self = op->state;
    *length = input->values[self->position].tensor.shape[self->axis];
    return FDL_OK;
}

static int choose_bucket(const fdl_operator *op, int64_t length)
{
    const bucket *self = op->state;
    int index = 0;
    while (index < self->boundaries.count && length > self->boundaries.ints[index])
        index++;
    return index;
}

static fdl_status find_end(const fdl_operator *op, const fdl_open_batch *batch, int index,
                           int64_t *count, fdl_error *error)
{
    const bucket *self = op->state;
    const int64_t padded = FDL_ROUND_UP(FDL_MAX(batch->largest, 1), self->batching.multiple);
    const int64_t by_tokens = self->tokens > 0 ? self->tokens / padded : INT64_MAX;
    const int64_t by_size =
        self->size.count > 0 ? self->size.ints[index % self->size.count] : INT64_MAX;
    if (batch->count > by_tokens)
        *count = FDL_MAX(batch->count - 1, 1);
    else if (batch->count >= FDL_MIN(by_tokens, by_size))
        *count = batch->count;
    return FDL_OK;
}

static fdl_status check_params(const bucket *self, fdl_error *error)
{
    for (int i = 1; i < self->boundaries.count; i++) {
        if (self->boundaries.ints[i] <= self->boundaries.ints[i - 1])
            return fdl_fail(error, FDL_ERROR_USAGE, "the boundaries must rise");
    }
    if (self->size.count == 0 && self->tokens == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it needs size or tokens");
    if (self->size.count > 1 && self->size.count != self->boundaries.count + 1)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "size takes one value, or one for each of the %d buckets",
                        self->boundaries.count + 1);
    return FDL_OK;
}

/* If the column has several lengths, as an image does, the first decides. */
static fdl_status choose_axis(bucket *self, const fdl_field *field, fdl_error *error)
{
    fdl_length_axes lengths;
    FDL_TRY(fdl_axes_find(&self->batching.axis, field, true, &lengths, error));
    if (lengths.basis == FDL_LENGTHS_UNKNOWN || lengths.axes == 0) {
        if (fdl_column_varying(&field->column) > 1)
            return fdl_axes_fail_unknown(&field->column, "to go by", error);
        lengths.axes = fdl_axes_varying(&field->column);
    }
    self->axis = lengths.axes ? __builtin_ctz(lengths.axes) : 0;
    return FDL_OK;
}

static fdl_status open_bucket(void *state, fdl_operator *op, fdl_error *error)
{
    bucket *self = state;
    FDL_TRY(check_params(self, error));
    const fdl_column *column = fdl_operator_column(op, self->column);
    if (column->ndim == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, which has no length",
                        column->name, fdl_column_type_text(column).text);
    FDL_TRY(choose_axis(self, &op->schema.fields[self->column], error));
    static const fdl_batch_rules rules = {measure, choose_bucket, find_end};
    return fdl_open_batches_declare(&rules, self->boundaries.count + 1, &self->batching,
                                    self->column, op, error);
}

static fdl_status start_bucket(void *state, fdl_operator *op, fdl_error *error)
{
    bucket *self = state;
    self->position = fdl_schema_position(op->inputs[0]->planned.output, self->column);
    return FDL_OK;
}

const fdl_descriptor fdl_bucket_op = {
    .name = "bucket",
    .help = "Makes batches of samples that are alike in length, and pads them as `pad_batch` does. "
            "The samples that wait lie outside the memory budget.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(bucket, column, COLUMN), .required = true,
             .help =
                 "The column whose length decides: the axis that varies, or an image's height."},
            {FDL_PARAM(bucket, boundaries, INT), .required = true, .max_count = MAX_BOUNDARIES,
             .max = 0x1p62,
             .help = "The greatest length in each bucket. One more bucket takes the rest."},
            {FDL_PARAM(bucket, size, INT), .max_count = MAX_BOUNDARIES + 1, .min = 1, .max = 1e7,
             .help = "The most samples in a batch: one value, or one for each bucket."},
            {FDL_PARAM(bucket, tokens, INT), .min = 1, .max = 0x1p30,
             .help =
                 "The most that samples times padded length may be. A longer sample comes alone."},
            {FDL_DROP_LAST_PARAM,
             .help = "Whether to drop what is left in the buckets when an epoch ends."},
            {FDL_PAD_VALUE_PARAM},
            {FDL_PAD_MULTIPLE_PARAM},
            {FDL_PAD_AXIS_PARAM},
            {0},
        },
    .state_size = sizeof(bucket),
    .open = open_bucket,
    .start = start_bucket,
};
