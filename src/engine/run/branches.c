#include "engine/run/branches.h"

enum {
    MAX_SMALL_TREE = 256,
};

bool fdl_visited_branches_init(fdl_visited_branches *visited, const fdl_stage_plan *stage,
                               fdl_arena *arena)
{
    const int first = fdl_stage_lowest_operator(stage);
    const bool large = stage->branching && stage->end_operator - first > MAX_SMALL_TREE;
    const size_t capacity = large ? (size_t)stage->end_operator : 1;
    *visited = (fdl_visited_branches){
        .ranges = fdl_arena_alloc(arena, capacity * sizeof *visited->ranges),
        .count = 1,
        .is_visited = large ? fdl_arena_zeroed(arena, capacity, sizeof *visited->is_visited) : NULL,
        .outdated = true,
    };
    if (visited->ranges)
        visited->ranges[0] = (fdl_operator_range){first, stage->end_operator};
    return visited->ranges && (visited->is_visited || !large);
}

void fdl_visited_branches_add(fdl_visited_branches *visited, const fdl_resolver *resolver,
                              const fdl_stage_plan *stage)
{
    const fdl_operator *operators = stage->sampler->top->run->operators;
    for (; visited->outdated && visited->count > 0; visited->count--)
        visited->is_visited[visited->ranges[visited->count - 1].first] = false;
    visited->outdated = false;
    for (int i = 0; i < resolver->branch_count; i++) {
        const int branch = resolver->branches[i];
        if (branch >= stage->end_operator || visited->is_visited[branch])
            continue;
        visited->is_visited[branch] = true;
        visited->ranges[visited->count++] = (fdl_operator_range){
            branch, FDL_MIN(operators[branch].node.branch_end, stage->end_operator)};
    }
}
