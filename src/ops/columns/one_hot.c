#include <inttypes.h>
#include <string.h>

#include "core/columns.h"
#include "core/error.h"

typedef struct one_hot {
    int column, dtype;
    int64_t classes;
} one_hot;

/* Encodes the labels from `first` up to `end`. Returns the index of the first that is out of range,
 * which `error` then describes, or else `end`. */
static inline int64_t encode(const one_hot *self, const fdl_tensor *labels, char *to, int64_t first,
                             int64_t end, fdl_error *error)
{
    const size_t size = fdl_dtype_size(self->dtype), row_size = (size_t)self->classes * size;
    for (int64_t i = first; i < end; i++) {
        const double label = fdl_tensor_number(labels, i);
        if (label < 0 || label >= (double)self->classes) {
            fdl_error_set(error, "the label %.0f is not from 0 to %" PRId64, label,
                          self->classes - 1);
            return i;
        }
        char *row = memset(to + (size_t)i * row_size, 0, row_size);
        fdl_numbers_store(self->dtype, &(double){1}, row + (size_t)label * size, 1);
    }
    return end;
}

static fdl_status run_one_hot(void *state, fdl_sample *sample, fdl_error *error)
{
    const one_hot *self = state;
    fdl_tensor labels = sample->values[self->column].tensor;
    labels.shape[labels.ndim] = self->classes;
    char *to = fdl_sample_write(sample, self->column, labels.shape);
    if (!to)
        return sample->failure;
    const int64_t count = fdl_tensor_count(&labels);
    return encode(self, &labels, to, 0, count, error) < count ? FDL_ERROR_DATA : FDL_OK;
}

/* Each row's shape gets one more axis. */
static const int64_t *output_shapes(const one_hot *self, fdl_columns *chunk,
                                    const fdl_values *labels)
{
    const size_t ndim = (size_t)labels->column->ndim, rows = (size_t)chunk->count;
    int64_t *shapes = fdl_columns_scratch(chunk, rows * (ndim + 1) * sizeof *shapes);
    for (size_t row = 0; shapes && row < rows; row++) {
        memcpy(&shapes[row * (ndim + 1)], &labels->shapes[row * ndim], ndim * sizeof *shapes);
        shapes[row * (ndim + 1) + ndim] = self->classes;
    }
    return shapes;
}

static fdl_status run_one_hot_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const one_hot *self = state;
    const fdl_values values = fdl_columns_read(chunk, self->column);
    const int64_t *shapes = values.shapes ? output_shapes(self, chunk, &values) : NULL;
    char *to = values.data ? fdl_columns_write(chunk, self->column, shapes) : NULL;
    if (!to)
        return chunk->sample->failure;
    const fdl_tensor labels = fdl_values_flat(&values, chunk->count);
    const int64_t count = labels.shape[0];
    for (int64_t next = 0; (next = encode(self, &labels, to, next, count, error)) < count;)
        next = fdl_columns_fail_element(chunk, &values, next, error);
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
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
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
    .run_chunk = run_one_hot_chunk,
};
