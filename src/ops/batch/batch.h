/* What `batch` and `pad_batch` share. Both make batches of a fixed size. */
#ifndef FDL_OPS_BATCH_BATCH_H
#define FDL_OPS_BATCH_BATCH_H

#include "ops/batch/batching.h"

/* The state of either operator. */
typedef struct fdl_fixed_batching {
    fdl_batching batching;
    int64_t size;
} fdl_fixed_batching;

#define FDL_BATCH_SIZE_PARAM                                                             \
    FDL_PARAM(fdl_fixed_batching, size, INT), .required = true, .min = 1, .max = 0x1p30, \
                                              .help = "Samples in a batch."

#define FDL_DROP_LAST_HELP "Whether to drop an epoch's last step if it is incomplete, on all ranks."

/* The `open` of either operator. */
fdl_status fdl_fixed_batching_open(void *state, fdl_operator *op, fdl_error *error);

#endif
