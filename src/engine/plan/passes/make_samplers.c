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
        if (op->last_selector && op->node.first < id)
            fdl_plan_note(plan, "%s to %s have random access",
                          plan->run.operators[op->node.first].name, op->name);
        else
            fdl_plan_note(plan, "%s %s", op->name,
                          op->last_selector ? "has random access" : "is a stream");
    }
    return FDL_OK;
}
