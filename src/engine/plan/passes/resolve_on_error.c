/* Gives each operator its policy for bad samples, and refuses a policy that cannot work where the
 * operator stands. */
#include "engine/plan/passes/passes.h"

static fdl_status check_policy(const fdl_operator *op, bool in_order, fdl_error *error)
{
    if (op->batched && op->common.on_error != FDL_ON_ERROR_FAIL)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "on_error applies to samples, but this works on batches");
    const fdl_operator *root = &op->run->operators[op->run->operator_count - 1];
    if (op->common.on_error == FDL_ON_ERROR_SKIP && op->run->world > 1 && !root->batched &&
        root->length != FDL_ENDLESS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "a rank that skips a sample would take fewer steps than the others; add "
                        "batch, or use on_error: replace");
    for (const fdl_operator *later = op; later && op->common.on_error == FDL_ON_ERROR_REPLACE;
         later = later->parent) {
        if (later->unit > 1)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "on_error: replace would put other classes into the batches that "
                            "classes_per_batch makes; use on_error: skip");
    }
    for (const fdl_operator *at = op; at && op->common.on_error == FDL_ON_ERROR_REPLACE;
         at = at->input_count == 1 ? at->inputs[0] : NULL) {
        if (at->as_expander)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "on_error: replace puts one record in place of another, but %s turns "
                            "a record into any number of samples; use on_error: skip",
                            at->name);
    }
    if (op->common.on_error == FDL_ON_ERROR_REPLACE && in_order)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "on_error: replace reads records out of turn, but here they come in order, "
                        "as a stream, from an expander such as flat_map, or through a serial "
                        "operator; use on_error: skip");
    return FDL_OK;
}

/* One note for each run of neighbours that have the same policy. */
static void note_policies(fdl_plan *plan)
{
    for (int first = 0, last = 0; first < plan->run_count; first = ++last) {
        const fdl_operator *op = plan->runs[first];
        while (last + 1 < plan->run_count &&
               plan->runs[last + 1]->common.on_error == op->common.on_error)
            last++;
        if (op->common.on_error == FDL_ON_ERROR_FAIL)
            continue;
        const char *action = op->common.on_error == FDL_ON_ERROR_SKIP ? "skipped" : "replaced";
        if (last == first)
            fdl_plan_note(plan, "bad samples are %s in %s (%d)", action, op->name, op->id);
        else
            fdl_plan_note(plan, "bad samples are %s from %s (%d) to %s (%d)", action, op->name,
                          op->id, plan->runs[last]->name, plan->runs[last]->id);
    }
}

fdl_status fdl_resolve_on_error(fdl_plan *plan, fdl_error *error)
{
    const int fallback = plan->run.on_error;
    const fdl_operator *serial = NULL;
    for (int i = 0; i < plan->run_count; i++) {
        fdl_operator *op = plan->runs[i];
        if (serial && fdl_plan_sampler_of(plan, serial) != fdl_plan_sampler_of(plan, op))
            serial = NULL;
        if (op->flags & FDL_SERIAL)
            serial = op;
        const bool in_order = serial || !op->last_selector;
        const bool can_follow =
            !op->batched && !op->as_join && !(in_order && fallback == FDL_ON_ERROR_REPLACE);
        if (op->common.on_error == FDL_ON_ERROR_UNSET)
            op->common.on_error = can_follow ? fallback : FDL_ON_ERROR_FAIL;
        if (check_policy(op, in_order, error) != FDL_OK)
            return fdl_operator_blame(op, FDL_ERROR_USAGE, error);
    }
    note_policies(plan);
    return FDL_OK;
}
