/* Links each image operator to the next, so that it computes only the region that the next needs.
 */
#include "engine/plan/passes/passes.h"

static void link_views(fdl_operator *giver, fdl_operator *taker, bool same_stage)
{
    if (!giver->viewing.gives || !taker->viewing.takes ||
        giver->viewing.column != taker->viewing.column)
        return;
    giver->viewing.follower = taker;
    giver->viewing.joined_after = taker->viewing.joined_before = same_stage;
}

fdl_status fdl_push_crops(fdl_plan *plan, fdl_error *error)
{
    for (int i = 1; i < plan->run_count; i++) {
        fdl_operator *giver = plan->runs[i - 1], *taker = plan->runs[i];
        link_views(giver, taker, giver->planned.stage == taker->planned.stage);
    }
    return FDL_OK;
}
