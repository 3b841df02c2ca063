/* Refuses a pipeline whose ranks could take different numbers of steps. A rank that took fewer
 * would leave the others waiting for ever in their next exchange of gradients. */
#include "engine/plan/passes/passes.h"

fdl_status fdl_check_ranks(fdl_plan *plan, fdl_error *error)
{
    const fdl_operator *root = fdl_plan_root(plan);
    const int world = plan->run.world, shortest = fdl_lengths_shortest_rank(root->lengths, world);
    if (world > 1 && !root->partitioned)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there are %d ranks, and each would get all the data; add partition to the "
                        "pipeline, or pass a world of 1",
                        world);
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
