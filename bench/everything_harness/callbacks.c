/* The functions of everything_cases/functions.py, in C. */
#include "loops.h"

static fdl_status write_square(void *context, fdl_sample *sample, fdl_error *error)
{
    int64_t *square = fdl_sample_write(sample, fdl_sample_column(sample, "x"), NULL);
    if (!square)
        return FDL_ERROR_USAGE;
    *square = fdl_sample_index(sample) * fdl_sample_index(sample);
    return FDL_OK;
}

static fdl_status write_doubled(void *context, fdl_sample *sample, fdl_error *error)
{
    const int column = fdl_sample_column(sample, "x");
    const fdl_tensor row = fdl_sample_read(sample, column);
    float *result = fdl_sample_write(sample, column, NULL);
    if (!result)
        return FDL_ERROR_USAGE;
    for (int64_t i = 0; i < row.shape[0]; i++)
        result[i] = 2 * ((const float *)row.data)[i];
    return FDL_OK;
}

static fdl_status keep_low(void *context, fdl_sample *sample, fdl_error *error)
{
    const float *row = fdl_sample_read(sample, fdl_sample_column(sample, "x")).data;
    if (row[0] >= 0.75F)
        fdl_sample_drop(sample);
    return FDL_OK;
}

static fdl_status emit_both(void *context, fdl_sample *sample, fdl_error *error)
{
    if (!fdl_sample_emit(sample))
        return FDL_CANCELLED;
    FDL_TRY(write_doubled(context, sample, error));
    return fdl_sample_emit(sample) ? FDL_OK : FDL_CANCELLED;
}

const fdl_callback squares = {sizeof squares, write_square,
                              .columns = &(const fdl_column){"x", FDL_INT64}, .column_count = 1};
const fdl_callback doubled = {sizeof doubled, write_doubled};
const fdl_callback low = {sizeof low, keep_low};
const fdl_callback both = {sizeof both, emit_both};
