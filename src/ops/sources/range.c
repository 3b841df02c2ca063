#include "core/operator.h"

typedef struct range {
    int64_t count;
} range;

static fdl_status open_range(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_operator_set_count(op, ((const range *)state)->count);
    return FDL_OK;
}

static fdl_status run_range(void *state, fdl_sample *sample, fdl_error *error)
{
    return FDL_OK; /* the engine writes every source's index */
}

static fdl_status run_range_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    return FDL_OK;
}

const fdl_descriptor fdl_range_op = {
    .name = "range",
    .help = "Counts from 0. Its only column is `index`.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(range, count, INT), .required = true, .min = 1, .max = 0x1p62,
             .help = "The number of records."},
            {0},
        },
    .state_size = sizeof(range),
    .open = open_range,
    .run = run_range,
    .run_chunk = run_range_chunk,
};
