#include "core/expander_rules.h"

#include "core/error.h"

static int64_t count_outputs(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    const fdl_operator *batcher = op->as_expander->undone_batcher;
    if (length < 0)
        return length;
    if (batcher && batcher->as_batcher->drop_last)
        return length * batcher->as_batcher->size;
    if (batcher)
        return batcher->inputs[0]->lengths[rank];
    return op->as_expander->count > 0 ? fdl_multiply_add(length, op->as_expander->count, 0)
                                      : FDL_VARIES;
}

fdl_status fdl_expander_describe(fdl_operator *op, fdl_error *error)
{
    if (op->as_expander->count < 0 || op->as_expander->count > FDL_MAX_OUTPUTS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "its count of outputs must be FDL_VARIES, or at most %d", FDL_MAX_OUTPUTS);
    op->last_selector = NULL;
    op->flags |= FDL_STATE_BY_RANK;
    return fdl_operator_count_ranks(op, count_outputs, error);
}

bool fdl_batches_are_split(const fdl_operator *batcher)
{
    const fdl_operator *op = batcher->parent;
    while (op && !op->as_batcher && !op->as_expander)
        op = op->parent;
    return op && op->as_expander && op->as_expander->restores_rows;
}
