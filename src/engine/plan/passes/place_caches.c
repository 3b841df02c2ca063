/* Tells each operator before a cache that the cache's hits skip it. */
#include "engine/plan/passes/passes.h"
#include "ops/image/describe.h"

static fdl_status place_cache(fdl_plan *plan, const fdl_operator *cache, fdl_error *error)
{
    const fdl_operator *first = &plan->run.operators[cache->node.branch], *last = first;
    for (fdl_operator *op = &plan->run.operators[first->id]; op < cache; op++) {
        if (!fdl_operator_runs(op))
            continue;
        last = op;
        if (fdl_operator_selects(op)) /* its column belongs to a position, and not to a record */
            continue;
        if (op->flags & FDL_RANDOM)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "it would freeze the random draws of %s; put it before that", op->name);
        if (!op->planned.cached_by)
            op->planned.cached_by = cache;
    }
    if (last->as_image && last->as_image->drafts)
        return fdl_fail(
            error, FDL_ERROR_USAGE,
            "draft goes by the resize that comes next, so put a resize between %s and this",
            last->name);
    fdl_plan_note(plan, "a hit in %s (%d) skips %s%s%s", cache->name, cache->id, first->name,
                  last == first ? "" : " to ", last == first ? "" : last->name);
    return FDL_OK;
}

fdl_status fdl_place_caches(fdl_plan *plan, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (op->cache_holds && place_cache(plan, op, error) != FDL_OK)
            return fdl_operator_blame(op, FDL_ERROR_USAGE, error);
    }
    return FDL_OK;
}
