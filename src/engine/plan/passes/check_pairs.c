/* Refuses a `zip` whose inputs may give samples that do not belong together. The files of pairing/
 * compare the operators of two inputs, and then the files of their sources. */
#include "engine/plan/passes/pairing/order.h"
#include "engine/plan/passes/passes.h"
#include "ops/combine/zip.h"

static fdl_status check_two_inputs(const fdl_operator *zip, int first, int second, fdl_error *error)
{
    fdl_pairing pairing = {{zip->inputs[first], zip->inputs[second]}, {first, second}};
    FDL_TRY(fdl_pairing_check(&pairing, error));
    /* The records in a stream's files are counted only as they are read. */
    const fdl_operator *a = pairing.ops[0], *b = pairing.ops[1];
    if (a && !zip->batched && !(a->last_selector && b->last_selector) &&
        fdl_source_file_count(a) > 1 && fdl_source_file_count(b) > 1) {
        zip->inputs[first]->planned.paired_source = a;
        zip->inputs[second]->planned.paired_source = b;
    }
    return FDL_OK;
}

/* Refuses an input that could lose or replace a bad sample without the other inputs doing the same.
 * A skipped sample keeps its position until it is batched, so `zip` can leave out the whole pair.
 * With random access to all inputs, the whole pair is replaced too. */
static fdl_status check_on_error(const fdl_operator *zip, int input, fdl_error *error)
{
    const fdl_operator *last = zip->inputs[input];
    const fdl_on_error fallback = zip->run->on_error;
    for (const fdl_operator *op = &zip->run->operators[last->node.first]; op <= last; op++) {
        const fdl_on_error action =
            op->common.on_error == FDL_ON_ERROR_UNSET ? fallback : op->common.on_error;
        if (!fdl_operator_runs(op) || op->batched)
            continue;
        if (action == FDL_ON_ERROR_SKIP && zip->batched)
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "with on_error: skip, a bad sample would leave the batch of input %d "
                "alone, and shift its other rows; put batch after zip" FDL_OR_BY_POSITION,
                input);
        if (action == FDL_ON_ERROR_REPLACE && op->last_selector && !zip->last_selector)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "with on_error: replace, input %d would get another record while the "
                            "others keep theirs, since one input is a stream or in batches; use "
                            "on_error: skip, and put batch after zip" FDL_OR_BY_POSITION,
                            input);
    }
    return FDL_OK;
}

static fdl_status check_zip(fdl_plan *plan, const fdl_operator *zip, fdl_error *error)
{
    for (int i = 0; i < zip->input_count; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            FDL_TRY(check_two_inputs(zip, earlier, i, error));
        FDL_TRY(check_on_error(zip, i, error));
    }
    bool checks_later = false;
    for (int i = 0; i < zip->input_count; i++)
        checks_later |= zip->inputs[i]->planned.paired_source != NULL;
    fdl_plan_note(plan, "the inputs of %s (%d) give their records in the same order%s", zip->name,
                  zip->id,
                  checks_later ? "; the lengths of their files are compared as they are read" : "");
    return FDL_OK;
}

fdl_status fdl_check_pairs(fdl_plan *plan, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (op->input_count < 2 || !op->as_join->pairs_must_match)
            continue;
        const fdl_status status = check_zip(plan, op, error);
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, error);
    }
    return FDL_OK;
}
