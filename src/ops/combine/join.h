/* What all joins share: making one set of columns out of the columns of several inputs. */
#ifndef FDL_OPS_COMBINE_JOIN_H
#define FDL_OPS_COMBINE_JOIN_H

#include "core/operator.h"

/* The first parameter of every join. Its field is the first member of the join's state. */
#define FDL_INPUTS_PARAM(max_inputs)                                                             \
    .name = "inputs", .type = FDL_PARAM_INPUTS, .required = true, .min = 1, .max = (max_inputs), \
    .help = "A list of pipelines."

/* For a join whose samples each come from one input: all inputs must have the same columns. If
 * `own` is not NULL, it names a column that the join adds and writes, in place of any that the
 * inputs have. */
fdl_status fdl_join_alike(fdl_operator *op, const char *own, int *own_id, fdl_error *error);

/* For a join whose samples have the columns of all inputs. `index` is the first input's. */
fdl_status fdl_join_side_by_side(fdl_operator *op, fdl_error *error);

/* The `run` functions of those two sorts of join. They pass values on without copying the data. */
fdl_status fdl_join_run_one(void *state, fdl_sample *sample, fdl_error *error);
fdl_status fdl_join_run_all(void *state, fdl_sample *sample, fdl_error *error);

/* The join has random access through `map` if that is not NULL and all inputs have random access.
 * Otherwise it is a stream that `sequencer` orders. */
void fdl_join_set_order(fdl_operator *op, fdl_join_map_fn map, const fdl_sequencer *sequencer);

#endif
