#include <inttypes.h>

#include "core/columns.h"
#include "core/convert.h"
#include "core/number.h"

typedef struct cast {
    int column, dtype;
    fdl_isa isa;
} cast;

static fdl_status fail_out_of_range(const cast *self, const fdl_tensor *from, size_t index,
                                    fdl_error *error)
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

/* Converts the numbers from `first` up to `end`, and returns the index of the first that does not
 * fit, or else `end`. */
static size_t convert(const cast *self, const fdl_tensor *from, char *to, size_t first, size_t end)
{
    return first + fdl_convert(self->isa, from->dtype,
                               (const char *)from->data + first * fdl_dtype_size(from->dtype),
                               self->dtype, to + first * fdl_dtype_size(self->dtype), end - first);
}

static fdl_status run_cast(void *state, fdl_sample *sample, fdl_error *error)
{
    const cast *self = state;
    const fdl_tensor from = sample->values[self->column].tensor;
    char *to = fdl_sample_write(sample, self->column, from.shape);
    if (!to)
        return sample->failure;
    const size_t count = (size_t)fdl_tensor_count(&from), done = convert(self, &from, to, 0, count);
    return done < count ? fail_out_of_range(self, &from, done, error) : FDL_OK;
}

static fdl_status run_cast_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const cast *self = state;
    const fdl_values values = fdl_columns_read(chunk, self->column);
    char *to = values.data ? fdl_columns_write(chunk, self->column, values.shapes) : NULL;
    if (!to)
        return chunk->sample->failure;
    const fdl_tensor from = fdl_values_flat(&values, chunk->count);
    const size_t count = (size_t)from.shape[0];
    for (size_t next = 0; (next = convert(self, &from, to, next, count)) < count;) {
        fail_out_of_range(self, &from, next, error);
        next = (size_t)fdl_columns_fail_element(chunk, &values, (int64_t)next, error);
    }
    return FDL_OK;
}

static fdl_status open_cast(void *state, fdl_operator *op, fdl_error *error)
{
    cast *self = state;
    self->isa = op->run->isa;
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
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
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
    .run_chunk = run_cast_chunk,
};
