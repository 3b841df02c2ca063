/* Refuses a pipeline whose ranks could take different numbers of steps. A rank that took fewer
 * would leave the others waiting for ever in their next exchange of gradients. */
#include "engine/plan/passes/passes.h"

/* The operator at which the length of `op` ceases to be known. */
static const fdl_operator *find_cause_of_unknown_length(const fdl_operator *op)
{
    int input = 0;
    while (input < op->input_count) {
        if (op->inputs[input++]->length == FDL_VARIES) {
            op = op->inputs[input - 1];
            input = 0;
        }
    }
    return op;
}

fdl_status fdl_check_ranks(fdl_plan *plan, fdl_error *error)
{
    const fdl_operator *root = fdl_plan_root(plan);
    const int world = plan->run.world, shortest = fdl_lengths_shortest_rank(root->lengths, world);
    if (world > 1 && !root->partitioned)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there are %d ranks, and each would get all the data; add partition to the "
                        "pipeline, or pass a world of 1",
                        world);
    const fdl_operator *cause = find_cause_of_unknown_length(root);
    if (world > 1 && root->length == FDL_VARIES && cause->as_expander) {
        fdl_error_set(error, "the number of its outputs is not known ahead, so the ranks' steps "
                             "could differ; add an endless repeat before it, and put take at the "
                             "end if you need epochs");
        return fdl_operator_blame(cause, FDL_ERROR_USAGE, error);
    }
    if (world > 1 && root->length == FDL_VARIES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the length of an epoch is not known ahead, so the ranks' steps could "
                        "differ; add an endless repeat, and end it with take if you need epochs");
    if (root->lengths[shortest] != fdl_lengths_max(root->lengths, world))
        return fdl_fail(
            error, FDL_ERROR_USAGE,
            "rank %d would take fewer steps than another; add batch, or " FDL_UNEQUAL_STEPS_ADVICE,
            shortest);
    if (world > 1)
        fdl_plan_note(plan, "all %d ranks take the same number of steps", world);
    return FDL_OK;
}
