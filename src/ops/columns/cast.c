#include <inttypes.h>

#include "core/base.h"
#include "core/number.h"
#include "core/sample.h"

enum {
    BLOCK = 256,
};

typedef struct cast {
    int column, dtype;
} cast;

static fdl_status refuse(const cast *self, const fdl_tensor *from, size_t index, fdl_error *error)
{
    const char *name = fdl_dtype_name(self->dtype);
    if (from->dtype == FDL_INT64)
        return fdl_fail(error, FDL_ERROR_DATA, "%" PRId64 " does not fit in %s",
                        ((const int64_t *)from->data)[index], name);
    if (from->dtype == FDL_UINT64)
        return fdl_fail(error, FDL_ERROR_DATA, "%" PRIu64 " does not fit in %s",
                        ((const uint64_t *)from->data)[index], name);
    return fdl_fail(error, FDL_ERROR_DATA, "%s does not fit in %s",
                    fdl_format_float(fdl_tensor_number(from, (int64_t)index)).text, name);
}

/* What fits in both int64 and uint64 has the same bits in each. */
static fdl_status change_sign(const cast *self, const fdl_tensor *from, int64_t *to,
                              fdl_error *error)
{
    for (int64_t i = 0, count = fdl_tensor_count(from); i < count; i++) {
        to[i] = ((const int64_t *)from->data)[i];
        if (to[i] < 0)
            return refuse(self, from, (size_t)i, error);
    }
    return FDL_OK;
}

static fdl_status run_cast(void *state, fdl_sample *sample, fdl_error *error)
{
    const cast *self = state;
    const fdl_tensor from = sample->values[self->column].tensor;
    char *to = fdl_sample_write(sample, self->column, from.shape);
    if (!to)
        return sample->failure;
    if (fdl_dtype_is_long(from.dtype) && fdl_dtype_is_long(self->dtype))
        return change_sign(self, &from, (int64_t *)to, error);

    /* What a double rounds fits in no narrower integer. */
    const size_t total = (size_t)fdl_tensor_count(&from);
    for (size_t done = 0; done < total; done += BLOCK) {
        double numbers[BLOCK];
        const size_t count = FDL_MIN(total - done, BLOCK);
        fdl_numbers_load(from.dtype, (char *)from.data + done * fdl_dtype_size(from.dtype), numbers,
                         count);
        const size_t stored =
            fdl_numbers_store(self->dtype, numbers, to + done * fdl_dtype_size(self->dtype), count);
        if (stored < count)
            return refuse(self, &from, done + stored, error);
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
        op->flags |= FDL_SKIPS_RUN;
        return FDL_OK;
    }
    column.dtype = self->dtype;
    FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
    op->schema.fields[self->column].planar = input.planar;
    return FDL_OK;
}

const fdl_descriptor fdl_cast_op = {
    .name = "cast",
    .help = "Converts numbers to another type, without scaling. Integers drop the fraction, and "
            "a bool is true for all but 0. A value that does not fit makes a bad sample.",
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
