#include <inttypes.h>
#include <string.h>

#include "core/sample.h"

typedef struct one_hot {
    int column, dtype;
    int64_t classes;
} one_hot;

static fdl_status run_one_hot(void *state, fdl_sample *sample, fdl_error *error)
{
    const one_hot *self = state;
    fdl_tensor labels = sample->values[self->column].tensor;
    labels.shape[labels.ndim] = self->classes;
    char *to = fdl_sample_write(sample, self->column, labels.shape);
    if (!to)
        return sample->failure;

    const int64_t count = fdl_tensor_count(&labels), size = (int64_t)fdl_dtype_size(self->dtype);
    memset(to, 0, (size_t)(count * self->classes * size));
    for (int64_t i = 0; i < count; i++) {
        const double label = fdl_tensor_number(&labels, i);
        if (label < 0 || label >= (double)self->classes)
            return fdl_fail(error, FDL_ERROR_DATA, "the label %.0f is not from 0 to %" PRId64,
                            label, self->classes - 1);
        fdl_numbers_store(self->dtype, &(double){1},
                          to + (i * self->classes + (int64_t)label) * size, 1);
    }
    return FDL_OK;
}

static fdl_status open_one_hot(void *state, fdl_operator *op, fdl_error *error)
{
    one_hot *self = state;
    fdl_column column = *fdl_operator_column(op, self->column);
    if (!fdl_dtype_is_integer(column.dtype) || column.ndim == FDL_MAX_DIMS)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not whole-number labels",
                        column.name, fdl_column_type_text(&column).text);
    if (self->classes == 0)
        self->classes = column.class_count;
    if (self->classes <= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' does not say how many classes there are; give classes",
                        column.name);
    if (self->classes != column.class_count)
        column.classes = NULL;
    column.class_count = column.shape[column.ndim++] = self->classes;
    column.dtype = self->dtype;
    return fdl_operator_declare(op, &column, NULL, error);
}

const fdl_descriptor fdl_one_hot_op = {
    .name = "one_hot",
    .help = "Turns each label into a row of zeros with a one at the label's place.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(one_hot, classes, INT), .min = 1, .max = 0x1p30,
             .help = "The length of a row. By default, the source's number of classes."},
            {FDL_PARAM(one_hot, dtype, CHOICE), .fallback = "float32",
             .choices = fdl_numeric_dtype_names, .help = "The type of the result."},
            {FDL_PARAM(one_hot, column, COLUMN), .fallback = "label",
             .help = "The column of labels."},
            {0},
        },
    .state_size = sizeof(one_hot),
    .open = open_one_hot,
    .run = run_one_hot,
};
