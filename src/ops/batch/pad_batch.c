#include "ops/batch/batch.h"

const fdl_descriptor fdl_pad_batch_op = {
    .name = "pad_batch",
    .help = "Makes batches, padding each numeric column whose shape varies to the longest in the "
            "batch. A new column `NAME_length` has each sample's own size along each axis that the "
            "column's type leaves open.",
    .params =
        (const fdl_param[]){
            {FDL_BATCH_SIZE_PARAM},
            {FDL_DROP_LAST_PARAM, .help = FDL_DROP_LAST_HELP},
            {FDL_PAD_VALUE_PARAM},
            {FDL_PAD_MULTIPLE_PARAM},
            {FDL_PAD_AXIS_PARAM},
            {0},
        },
    .state_size = sizeof(fdl_fixed_batching),
    .open = fdl_fixed_batching_open,
};
