/* What `take`, `skip` and `repeat` share. They choose samples by position alone, so they keep
 * random access where their input has it. */
#ifndef FDL_OPS_COMBINE_SLICE_H
#define FDL_OPS_COMBINE_SLICE_H

#include "core/operator.h"

/* The state of each of the three operators. */
typedef struct fdl_slice {
    int64_t count;
    bool varying;            /* only `skip` has this parameter */
    fdl_sequencer sequencer; /* used if the input is a stream */
} fdl_slice;

static inline int64_t fdl_slice_count(const fdl_operator *op)
{
    return ((const fdl_slice *)op->state)->count;
}

static inline bool fdl_input_is_endless(const fdl_operator *op)
{
    return op->inputs[0]->length == FDL_ENDLESS;
}

/* `length` gives the operator's length on a rank. `map` is used if the input has random access.
 * Otherwise the state's sequencer is used, which the caller has filled in. */
fdl_status fdl_slice_open(fdl_operator *op, int64_t (*length)(const fdl_operator *op, int rank),
                          void (*map)(const fdl_operator *op, fdl_lookup *lookup),
                          fdl_error *error);

#endif
