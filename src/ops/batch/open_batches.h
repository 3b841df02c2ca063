/* What `bucket` and users' batchers share: batches whose ends depend on the sizes of the samples.
 *
 * Each sample is measured, and then waits in an open batch until that batch is complete. A saved
 * state lists the waiting samples with their sizes. The rules see nothing else of a sample, so
 * adding those samples again restores the open batches exactly. */
#ifndef FDL_OPS_BATCH_OPEN_BATCHES_H
#define FDL_OPS_BATCH_OPEN_BATCHES_H

#include "ops/batch/batching.h"

typedef struct fdl_batch_rules {
    /* Gives the size of the input's next sample, from 0 to FDL_MAX_LENGTH. */
    fdl_status (*measure)(const fdl_operator *op, const fdl_input_cursor *input, int64_t *size,
                          fdl_error *error);
    /* The index of the open batch that a sample of this size goes to. NULL if there is only one. */
    int (*choose)(const fdl_operator *op, int64_t size);
    /* Sets `*count` if the open batch is complete: to all its samples, or to all but the newest. */
    fdl_status (*find_end)(const fdl_operator *op, const fdl_open_batch *batch, int index,
                           int64_t *count, fdl_error *error);
} fdl_batch_rules;

/* Makes `op` a batcher with `count` open batches. The other arguments are as for
 * fdl_batching_open(). */
fdl_status fdl_open_batches_declare(const fdl_batch_rules *rules, int count,
                                    const fdl_batching *batching, int main_column, fdl_operator *op,
                                    fdl_error *error);

#endif
