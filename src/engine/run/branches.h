/* The operators that a worker's last claim went through.
 *
 * After each claim, the engine adds up what those operators did. In a tree of thousands of
 * operators, a claim visits only a few, and going through all of them would cost more than the
 * claim's samples do. So in a large tree the worker records each branch that it enters. In a small
 * tree, one range covers all operators.
 *
 * The worker's next claim also uses the list: it prefetches as far ahead as any of those operators
 * asks for (prefetch_from_disk() in claim.c). */
#ifndef FDL_ENGINE_RUN_BRANCHES_H
#define FDL_ENGINE_RUN_BRANCHES_H

#include "engine/plan/plan.h"

/* Operators from id `first` up to `end`. */
typedef struct fdl_operator_range {
    int first, end;
} fdl_operator_range;

typedef struct fdl_visited_branches {
    fdl_operator_range *ranges;
    int count;
    bool *is_visited; /* by a branch's id; NULL in a small tree */
    bool outdated;    /* the ranges are the previous claim's, until this claim adds a branch */
} fdl_visited_branches;

/* Starts the list with one range of all operators that the stage's workers may run. False when out
 * of memory. */
bool fdl_visited_branches_init(fdl_visited_branches *visited, const fdl_stage_plan *stage,
                               fdl_arena *arena);

/* Adds the branches of the resolver's last position. Only for a large tree. */
void fdl_visited_branches_add(fdl_visited_branches *visited, const fdl_resolver *resolver,
                              const fdl_stage_plan *stage);

#endif
