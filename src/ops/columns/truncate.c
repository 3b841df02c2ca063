#include <string.h>

#include "core/base.h"
#include "core/sample.h"
#include "ops/batch/axes.h"
#include "ops/batch/sequence_columns.h"

enum {
    KEEP_START,
    KEEP_END,
};

typedef struct truncation {
    fdl_list columns;
    int64_t length;
    int keep;
    fdl_list axis;
    int axes[FDL_MAX_SEQUENCE_COLUMNS]; /* the one to cut in each column */
} truncation;

/* Copies the part that remains after the cut. Each combination of indexes before `axis` is a
 * separate sequence. */
static void copy_truncated(const truncation *self, const fdl_tensor *input, int axis, char *to)
{
    size_t sequences = 1, stride = fdl_dtype_size(input->dtype);
    for (int i = 0; i < input->ndim; i++) {
        if (i != axis)
            *(i < axis ? &sequences : &stride) *= (size_t)input->shape[i];
    }
    const size_t size = (size_t)input->shape[axis] * stride,
                 new_size = (size_t)self->length * stride;
    const char *from = (const char *)input->data + (self->keep == KEEP_END ? size - new_size : 0);
    for (size_t i = 0; i < sequences && new_size > 0; i++)
        memcpy(to + i * new_size, from + i * size, new_size);
}

static fdl_status run_truncate(void *state, fdl_sample *sample, fdl_error *error)
{
    const truncation *self = state;
    bool cut = false;
    for (int i = 0; i < self->columns.count; i++) {
        const int column = self->columns.columns[i], axis = self->axes[i];
        const fdl_tensor input = sample->values[column].tensor;
        if (input.shape[axis] <= self->length)
            continue;
        cut = true;
        fdl_tensor output = input;
        output.shape[axis] = self->length;
        void *to = fdl_sample_write(sample, column, output.shape);
        if (!to)
            return sample->failure;
        copy_truncated(self, &input, axis, to);
    }
    if (cut)
        fdl_sample_count(sample, 0);
    return FDL_OK;
}

/* Chooses the axis to cut. If no axis is known to be a length, and none varies, the first axis is
 * used. That is an error if another axis is also longer than the limit. */
static fdl_status choose_axis(const truncation *self, const fdl_field *field, int *axis,
                              fdl_error *error)
{
    const fdl_column *column = &field->column;
    fdl_length_axes lengths;
    FDL_TRY(fdl_axes_find(&self->axis, field, column->ndim > 1, &lengths, error));
    if (lengths.basis == FDL_LENGTHS_UNKNOWN || lengths.axes == 0)
        lengths.axes = fdl_axes_varying(column);
    if (lengths.axes == 0) {
        for (int i = 0; i < column->ndim; i++)
            lengths.axes |= (unsigned)(i == 0 || column->shape[i] > self->length) << i;
    }
    if (__builtin_popcount(lengths.axes) != 1)
        return fdl_axes_fail_unknown(column, "to cut", error);
    *axis = __builtin_ctz(lengths.axes);
    return FDL_OK;
}

static fdl_status open_truncate(void *state, fdl_operator *op, fdl_error *error)
{
    truncation *self = state;
    FDL_TRY(fdl_sequence_columns_check(op, &self->columns, error));
    FDL_TRY(fdl_axes_check_names(&self->axis, &op->schema, error));
    op->report.counters[0].name = "samples that were cut short";
    for (int i = 0; i < self->columns.count; i++) {
        const int id = self->columns.columns[i];
        FDL_TRY(choose_axis(self, &op->schema.fields[id], &self->axes[i], error));
        fdl_column column = op->schema.fields[id].column;
        int64_t *length = &column.shape[self->axes[i]];
        if (*length != FDL_VARIES)
            *length = FDL_MIN(*length, self->length);
        FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
        op->schema.fields[id].planar = op->inputs[0]->schema.fields[id].planar;
        op->schema.fields[id].lengths.axes |= 1U << self->axes[i];
    }
    return FDL_OK;
}

const fdl_descriptor fdl_truncate_op = {
    .name = "truncate",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .help = "Cuts sequences that are too long, along the axis that varies. The report counts them.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(truncation, columns, COLUMN), .required = true,
             .max_count = FDL_MAX_SEQUENCE_COLUMNS, .help = "The columns to cut."},
            {FDL_PARAM(truncation, length, INT), .required = true, .min = 1, .max = 0x1p62,
             .help = "The greatest length."},
            {FDL_PARAM(truncation, keep, CHOICE), .fallback = "start",
             .choices = (const char *const[]){"start", "end", NULL}, .help = "The part to keep."},
            {FDL_AXIS_PARAM(truncation),
             .help = "The axis to cut, where it could be one of several: a number, or one for each "
                     "column, as in {mel: 1, boxes: 0}."},
            {0},
        },
    .state_size = sizeof(truncation),
    .open = open_truncate,
    .run = run_truncate,
};
