/* Finds the parts of the tree that have random access together. Each becomes a sampler. */
#include "engine/plan/passes/passes.h"

fdl_status fdl_make_samplers(fdl_plan *plan, fdl_error *error)
{
    plan->samplers = fdl_arena_zeroed(
        &plan->arena, (size_t)fdl_plan_root(plan)->node.sources_so_far, sizeof *plan->samplers);
    if (!plan->samplers)
        return fdl_fail_memory(error);
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (!fdl_is_sampler_top(op))
            continue;
        fdl_sampler *sampler = &plan->samplers[plan->sampler_count++];
        *sampler = (fdl_sampler){op};
        fdl_sampler_init(sampler);
        const fdl_operator *first = &plan->run.operators[op->node.first];
        if (first != op)
            fdl_plan_note(plan, "%s (%d) to %s (%d) have random access", first->name, first->id,
                          op->name, id);
        else
            fdl_plan_note(plan, "%s (%d) %s", op->name, id,
                          op->last_selector ? "has random access" : "is a stream");
    }
    return FDL_OK;
}
