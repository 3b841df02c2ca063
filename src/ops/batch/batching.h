/* What the operators that make batches share. They only declare which samples go together. The
 * engine fills the batches, because many workers may share each batch. */
#ifndef FDL_OPS_BATCH_BATCHING_H
#define FDL_OPS_BATCH_BATCHING_H

#include "ops/batch/axes.h"

/* The first member of such an operator's state. */
typedef struct fdl_batching {
    bool drop_last;
    double value;
    int64_t multiple; /* 0 unless it pads */
    fdl_list axis;
} fdl_batching;

#define FDL_DROP_LAST_PARAM FDL_PARAM(fdl_batching, drop_last, BOOL), .fallback = "false"

#define FDL_PAD_VALUE_PARAM \
    FDL_PARAM(fdl_batching, value, FLOAT), .fallback = "0", .help = "What to pad with."

#define FDL_PAD_MULTIPLE_PARAM                   \
    FDL_PARAM(fdl_batching, multiple, INT),      \
        .fallback = "1", .min = 1, .max = 65536, \
        .help = "Lengths are rounded up to a multiple of this. Other axes are not."

#define FDL_PAD_AXIS_PARAM                                                                  \
    FDL_AXIS_PARAM(fdl_batching),                                                           \
        .help =                                                                             \
            "Which axes are lengths, where a column's type leaves several open: a number, " \
            "several, `all` or `none`; or one of these for each column, as in {mel: 1, boxes: 0}."

/* Refuses a value that the column cannot hold exactly. */
fdl_status fdl_padding_check(const fdl_column *column, double value, fdl_error *error);

/* For fdl_operator_count_ranks(), where the number of batches or rows depends on the samples. */
int64_t fdl_count_groups(const fdl_operator *op, int rank);

/* Declares batches of up to `size`, and their columns. An `axis` without a name always
 * applies to the column whose id is `main_column`, which may be -1 for none. */
fdl_status fdl_batching_open(const fdl_batching *batching, int64_t size, int main_column,
                             fdl_operator *op, fdl_error *error);

#endif
