#include "core/base.h"
#include "core/number.h"
#include "core/sample.h"

enum {
    BLOCK = 256,
};

typedef struct cast {
    int column, dtype;
} cast;

static fdl_status run_cast(void *state, fdl_sample *sample, fdl_error *error)
{
    const cast *self = state;
    const fdl_tensor from = sample->values[self->column].tensor;
    char *to = fdl_sample_write(sample, self->column, from.shape);
    if (!to)
        return sample->failure;

    /* A double holds every value of every dtype exactly, but for the largest int64s. */
    const size_t total = (size_t)fdl_tensor_count(&from);
    for (size_t done = 0; done < total; done += BLOCK) {
        double numbers[BLOCK];
        const size_t count = FDL_MIN(total - done, BLOCK);
        fdl_numbers_load(from.dtype, (char *)from.data + done * fdl_dtype_size(from.dtype), numbers,
                         count);
        const size_t stored =
            fdl_numbers_store(self->dtype, numbers, to + done * fdl_dtype_size(self->dtype), count);
        if (stored < count)
            return fdl_fail(error, FDL_ERROR_DATA, "%s does not fit in %s",
                            fdl_format_float(numbers[stored]).text, fdl_dtype_name(self->dtype));
    }
    return FDL_OK;
}

static fdl_status open_cast(void *state, fdl_operator *op, fdl_error *error)
{
    const cast *self = state;
    const fdl_field input = op->schema.fields[self->column];
    fdl_column column = input.column;
    if (fdl_dtype_is_string(column.dtype))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not numbers", column.name,
                        fdl_dtype_name(column.dtype));
    if (column.dtype == (fdl_dtype)self->dtype) {
        op->descriptor.run = NULL;
        return FDL_OK;
    }
    column.dtype = self->dtype;
    FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
    op->schema.fields[self->column].planar = input.planar;
    return FDL_OK;
}

const fdl_descriptor fdl_cast_op = {
    .name = "cast",
    .help = "Converts numbers to another type, without scaling. Integers drop the fraction. A "
            "value that does not fit makes a bad sample.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(cast, dtype, CHOICE), .required = true, .choices = fdl_numeric_dtype_names,
             .help = "The new type."},
            {FDL_PARAM(cast, column, COLUMN), .fallback = "image", .help = "The column."},
            {0},
        },
    .state_size = sizeof(cast),
    .open = open_cast,
    .run = run_cast,
};
