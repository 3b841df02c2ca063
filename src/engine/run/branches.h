/* The operators that a worker's last claim went through.
 *
 * After each claim, the engine adds up what those operators did. In a tree of thousands of
 * operators, a claim meets only a few, and going through all would cost more than its samples. So
 * there the worker notes each branch that it enters. In a small tree, one span covers everything.
 *
 * The worker's next claim also goes by them: it reads as far ahead as any of those operators asks
 * (read_ahead() in claim.c). */
#ifndef FDL_ENGINE_RUN_BRANCHES_H
#define FDL_ENGINE_RUN_BRANCHES_H

#include "engine/plan/plan.h"

/* Operators from id `first` up to `end`. */
typedef struct fdl_operator_span {
    int first, end;
} fdl_operator_span;

typedef struct fdl_branches_met {
    fdl_operator_span *spans;
    int count;
    bool *noted;   /* by a branch's id; NULL in a small tree */
    bool outdated; /* the spans are those of the claim before, until this one notes a branch */
} fdl_branches_met;

/* It starts with one span of all operators that the stage's workers may run. False when out of
 * memory. */
bool fdl_branches_met_init(fdl_branches_met *met, const fdl_stage_plan *stage, fdl_arena *arena);

/* Notes the branches of the router's last position. `met->noted` is not NULL. */
void fdl_branches_met_note(fdl_branches_met *met, const fdl_router *router,
                           const fdl_stage_plan *stage);

#endif
