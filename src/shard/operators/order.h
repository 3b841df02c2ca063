/* Helpers for the `open` of an operator that chooses or orders samples. */
#ifndef FDL_SHARD_OPERATORS_ORDER_H
#define FDL_SHARD_OPERATORS_ORDER_H

#include "core/operator.h"

/* Makes `op` a selector. Its input must have random access. The planner does this for every shard
 * operator. */
void fdl_order_make_selector(fdl_operator *op);

/* Refuses an input whose order changes from epoch to epoch. It is for operators with which users
 * try to hold samples out. `what` names the choice, as in "the samples that it leaves out". */
fdl_status fdl_order_require_same_each_epoch(const fdl_operator *op, const char *what,
                                             fdl_error *error);

/* The parameter by which the user says that such a choice is meant to change. */
#define FDL_VARYING_PARAM(state) \
    FDL_PARAM(state, varying, BOOL), .fallback = "false", .not_in_state = true

/* Refuses an input with units, which the operator would break up. A unit is a group of samples that
 * `category` has chosen for one batch. */
fdl_status fdl_order_require_no_units(const fdl_operator *op, fdl_error *error);

#endif
