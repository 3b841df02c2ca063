/* Detects runs that would never deliver again. If every sample of an endless input is skipped or
 * filtered out, no pass ends, so the check for an empty epoch never runs. */
#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/stage.h"

enum {
    MIN_SAMPLES = 1000000, /* high, so that a strict filter on a tiny dataset passes */
    MIN_BAD_SAMPLES = 10000,
    MIN_PASSES = 4,
};

static bool has_samples(fdl_chunk *chunk)
{
    for (int64_t i = 0; i < chunk->count; i++) {
        const fdl_item *item = fdl_chunk_item(chunk, i);
        if (item->outcome == FDL_FAILED || (item->outcome == FDL_LIVE && item->samples > 0))
            return true;
    }
    return false;
}

static bool feeds(const fdl_operator *source, const fdl_operator *op)
{
    while (source != op && !fdl_operator_use(source).never_read)
        source = source->parent;
    return source == op;
}

/* How many samples the expanders up to `op` make of each record of a source that feeds `op`. */
static double samples_per_record_locked(const fdl_tree *tree, const fdl_operator *source,
                                        const fdl_operator *op)
{
    double samples = 1;
    for (const fdl_operator *at = source; at != op->parent; at = at->parent) {
        if (!at->as_expander || at->as_expander->splits_batches)
            continue;
        const fdl_activity_totals *activity = &tree->stages[at->planned.stage].stats;
        const double mean = (activity->earlier.outputs + activity->recent.outputs) /
                            FDL_MAX(activity->earlier.samples + activity->recent.samples, 1);
        samples *= FDL_MAX(mean, (double)FDL_MAX(at->as_expander->count, 1));
    }
    return samples;
}

/* How many samples in a row must be lost before an operator is assumed to deliver none. That is
 * several passes over all sources that feed the operator. A stream's count is known only once its
 * first pass has ended. */
static double empty_sample_limit_locked(const fdl_tree *tree, const fdl_operator *op)
{
    double records = 0;
    for (const fdl_operator *source = &tree->plan->run.operators[op->node.first]; source <= op;
         source++) {
        if (source->input_count > 0 || !feeds(source, op))
            continue;
        const int64_t passes = tree->stages[fdl_plan_stage_of(tree->plan, source->id)].tickets.pass;
        if (source->length < 0 && passes == 0)
            return (double)FDL_MAX_LENGTH;
        const double count = source->length > 0
                                 ? (double)source->length
                                 : (double)tree->totals[source->id].samples / (double)passes;
        /* A source that is partitioned itself has counted only this rank's share. */
        const double share = source->partitioned ? count : count / source->run->world;
        records += FDL_MAX(MIN_PASSES * count, (double)fdl_max_empty_passes(op) * share) *
                   samples_per_record_locked(tree, source, op);
    }
    return records;
}

void fdl_stage_check_empty_input_locked(fdl_stage *stage, fdl_chunk *chunk, int64_t samples)
{
    fdl_tree *tree = stage->tree;
    const fdl_operator *op = &tree->plan->run.operators[stage->plan->end_operator - 1];
    if (op->length != FDL_ENDLESS)
        return;
    stage->empty_samples = has_samples(chunk) ? 0 : stage->empty_samples + samples;
    const bool skipped = chunk->count > 0;
    if (stage->empty_samples < (skipped ? MIN_BAD_SAMPLES : MIN_SAMPLES) ||
        (double)stage->empty_samples < empty_sample_limit_locked(tree, op))
        return;
    fdl_error *error = fdl_tree_stop_locked(tree, FDL_ERROR_DATA);
    fdl_error_set(error, "its input is endless, and the last %" PRId64 " samples were all %s",
                  stage->empty_samples, skipped ? "skipped" : "filtered out");
    fdl_operator_blame(op, FDL_ERROR_DATA, error);
}
