/* What an operator that chooses among positions does while it opens. */
#ifndef FDL_SHARD_OPERATORS_ORDER_H
#define FDL_SHARD_OPERATORS_ORDER_H

#include "core/operator.h"

/* Makes `op` a head above its input's, which has random access. A shard operator is one already. */
void fdl_order_begin(fdl_operator *op);

/* Makes `op` choose from the order beneath any shuffles just before it, which it replaces. */
void fdl_order_replace_shuffles(fdl_operator *op);

/* The same, but those shuffles then apply to what `op` chose, as if they were written after it. So
 * a fixed choice stays fixed, and needs no work for each pass. */
void fdl_order_sink_beneath_shuffles(fdl_operator *op);

/* Counts the head's positions, and works out what else is known of its order. */
fdl_status fdl_order_finish(fdl_operator *op, fdl_error *error);

/* If an opened operator keeps one unbroken stretch of its input's positions, the same in every pass
 * and on every rank, this gives the first of them. Otherwise it gives -1. */
int64_t fdl_order_stretch_start(const fdl_operator *op);

/* Refuses an input whose order changes from epoch to epoch, for an operator that users take for
 * holding samples out. `what` is the operator's choice, as in "the samples that it leaves out". */
fdl_status fdl_order_require_same_each_epoch(const fdl_operator *op, const char *what,
                                             fdl_error *error);

/* The parameter by which the user says that such a choice is meant to change. */
#define FDL_VARYING_PARAM(state) \
    FDL_PARAM(state, varying, BOOL), .fallback = "false", .not_in_state = true

/* Refuses an operator that would take apart what `category` made into batches. */
fdl_status fdl_order_require_no_units(const fdl_operator *op, fdl_error *error);

#endif
