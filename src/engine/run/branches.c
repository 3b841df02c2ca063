#include "engine/run/branches.h"

enum {
    MAX_SMALL_TREE = 256,
};

bool fdl_branches_met_init(fdl_branches_met *met, const fdl_stage_plan *stage, fdl_arena *arena)
{
    const int first = fdl_stage_lowest_operator(stage);
    const bool large = stage->branching && stage->end_operator - first > MAX_SMALL_TREE;
    const size_t capacity = large ? (size_t)stage->end_operator : 1;
    *met = (fdl_branches_met){
        .spans = fdl_arena_alloc(arena, capacity * sizeof *met->spans),
        .count = 1,
        .noted = large ? fdl_arena_zeroed(arena, capacity, sizeof *met->noted) : NULL,
        .outdated = true,
    };
    if (met->spans)
        met->spans[0] = (fdl_operator_span){first, stage->end_operator};
    return met->spans && (met->noted || !large);
}

void fdl_branches_met_note(fdl_branches_met *met, const fdl_router *router,
                           const fdl_stage_plan *stage)
{
    const fdl_operator *operators = stage->sampler->top->run->operators;
    for (; met->outdated && met->count > 0; met->count--)
        met->noted[met->spans[met->count - 1].first] = false;
    met->outdated = false;
    for (int i = 0; i < router->branch_count; i++) {
        const int branch = router->branches[i];
        if (branch >= stage->end_operator || met->noted[branch])
            continue;
        met->noted[branch] = true;
        met->spans[met->count++] = (fdl_operator_span){
            branch, FDL_MIN(operators[branch].node.branch_end, stage->end_operator)};
    }
}
