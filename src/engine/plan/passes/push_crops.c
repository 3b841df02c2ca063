/* Joins neighbouring image operators into chains, which share one image program
 * (ops/image/chain.h). Each operator of a chain then computes only the region that the later ones
 * need. */
#include "engine/plan/passes/passes.h"
#include "ops/image/describe.h"

static void link_operators(const fdl_operator *first, const fdl_operator *second)
{
    fdl_image_operator *giver = first->as_image, *taker = second->as_image;
    if (!giver || !taker || !giver->gives_image || !taker->takes_image ||
        giver->column != taker->column)
        return;
    giver->planned.next = second;
    giver->planned.joined_after = taker->planned.joined_before =
        first->planned.stage == second->planned.stage;
}

static void note_chain(fdl_plan *plan, const fdl_operator *first)
{
    const fdl_operator *last = first;
    while (last->as_image->planned.joined_after)
        last = last->as_image->planned.next;
    fdl_plan_note(plan, "%s (%d) to %s (%d) share one image program", first->name, first->id,
                  last->name, last->id);
}

fdl_status fdl_push_crops(fdl_plan *plan, fdl_error *error)
{
    for (int i = 1; i < plan->run_count; i++)
        link_operators(plan->runs[i - 1], plan->runs[i]);
    for (int i = 0; i < plan->run_count; i++) {
        const fdl_image_operator *part = plan->runs[i]->as_image;
        if (part && part->planned.joined_after && !part->planned.joined_before)
            note_chain(plan, plan->runs[i]);
    }
    return FDL_OK;
}
