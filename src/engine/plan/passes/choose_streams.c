/* Decides which sources of files may be streams. A stream starts without indexing its files, which
 * saves downloading them all first, but it has no count and no random access.
 *
 * This pass runs before the operators are described, since the choice changes how a source opens.
 * So it goes only by the flags that follow from the operators' parameters. */
#include "engine/plan/passes/passes.h"

static const fdl_operator *if_flagged(const fdl_operator *op, unsigned flag)
{
    return op && op->flags & flag ? op : NULL;
}

/* The first operator that replaces bad samples, by reading records out of turn; or NULL. */
static const fdl_operator *find_replacer(const fdl_run *run)
{
    for (int id = 0; id < run->operator_count; id++) {
        if (run->operators[id].common.on_error == FDL_ON_ERROR_REPLACE)
            return &run->operators[id];
    }
    return NULL;
}

/* If whole files were assigned to ranks, `zip` would pair their records with the wrong ones. */
static bool needs_random_access(const fdl_operator *op)
{
    return op->descriptor->kind == FDL_SHARD_OPERATOR || op->flags & FDL_NEEDS_RANDOM_ACCESS ||
           (op->flags & FDL_PAIRS_INPUTS && op->run->world > 1);
}

static void choose_for(fdl_plan *plan, fdl_operator *source, const fdl_operator *obstacle)
{
    fdl_stream_plan *stream = &source->as_source->stream;
    stream->shuffle = if_flagged(source->parent, FDL_SHUFFLES_FILES);
    const fdl_operator *next = stream->shuffle ? stream->shuffle->parent : source->parent;
    stream->partition = if_flagged(next, FDL_PARTITIONS_IN_TURN);

    /* Without a count, ranks take equal steps only if the data never ends. */
    bool has_equal_steps = plan->run.world == 1;
    for (const fdl_operator *op = next; op && !obstacle; op = op->parent) {
        obstacle = needs_random_access(op) ? op : NULL;
        has_equal_steps |= (op->flags & FDL_REPEATS_FOR_EVER) != 0;
    }
    stream->allowed = !obstacle && has_equal_steps;
    if (obstacle)
        fdl_plan_note(plan, "%s (%d) needs random access to %s (%d)", obstacle->name, obstacle->id,
                      source->name, source->id);
    else if (!has_equal_steps)
        fdl_plan_note(plan, "the ranks need the count of %s (%d)", source->name, source->id);
    else
        fdl_plan_note(plan, "nothing needs random access to %s (%d), so its `stream` decides",
                      source->name, source->id);
}

fdl_status fdl_choose_streams(fdl_plan *plan, fdl_error *error)
{
    const fdl_operator *replacer = find_replacer(&plan->run);
    for (int id = 0; id < plan->run.operator_count; id++) {
        if (plan->run.operators[id].flags & FDL_MAY_STREAM_FILES)
            choose_for(plan, &plan->run.operators[id], replacer);
    }
    return FDL_OK;
}
