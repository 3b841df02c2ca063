#include "engine/plan.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"

static bool is_pinned(const fdl_operator *op)
{
    return op->common.workers || op->common.connector;
}

static bool starts_stage(const fdl_stage_plan *stage, const fdl_operator *op, bool fuse)
{
    /* Wherever it is written, a shard operator acts on the tickets, before any record is read. */
    if (op->selection)
        return false;
    const bool stage_is_closed =
        stage->batcher || stage->serial || stage->workers || stage->connector;
    const bool wants_its_own = is_pinned(op) || op->descriptor.flags & (FDL_SERIAL | FDL_WAITS);
    /* A waiting stage may get far more workers than there are CPUs, so it takes on no CPU work. */
    const bool would_burden = stage->waits && op->descriptor.run;
    return !fuse || stage_is_closed || wants_its_own || would_burden;
}

static void link_views(fdl_operator *giver, fdl_operator *taker, bool same_stage)
{
    if (!giver->viewing.gives || !taker->viewing.takes ||
        giver->viewing.column != taker->viewing.column)
        return;
    giver->viewing.follower = taker;
    giver->viewing.joined_after = taker->viewing.joined_before = same_stage;
}

static fdl_status add_to_stage(fdl_plan *plan, fdl_stage_plan *stage, fdl_operator *op,
                               fdl_error *error)
{
    stage->end_operator = op->id + 1;
    stage->serial |= (op->descriptor.flags & FDL_SERIAL) != 0;
    stage->waits |= (op->descriptor.flags & FDL_WAITS) != 0;
    stage->batched = op->batched;
    if (op->common.workers)
        stage->workers = (int)op->common.workers;
    if (op->common.connector)
        stage->connector = (int)op->common.connector;
    if (stage->serial && stage->workers > 1)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it takes samples one at a time, so it cannot have %d workers",
                        stage->workers);

    if (op->descriptor.run) {
        if (plan->run_count > 0)
            link_views(plan->runs[plan->run_count - 1], op, plan->run_count > stage->first_run);
        plan->runs[plan->run_count++] = op;
    }
    stage->end_run = plan->run_count;

    if (op->grouping.size == 0) {
        stage->rows = &op->schema;
        return FDL_OK;
    }
    const fdl_operator *before = op - 1;
    const bool counted = before->length != FDL_VARIES;
    stage->batcher = op;
    stage->batch_rows = counted ? FDL_MIN(op->grouping.size, before->length) : op->grouping.size;
    if (counted && op->grouping.drop_last && !before->batched)
        plan->tickets = op->length * op->grouping.size;
    return FDL_OK;
}

static fdl_status make_stages(fdl_plan *plan, bool fuse, fdl_error *error)
{
    fdl_stage_plan *stage = NULL;
    for (int id = 0; id < plan->operator_count; id++) {
        fdl_operator *op = &plan->operators[id];
        if (!stage || starts_stage(stage, op, fuse)) {
            const fdl_schema *input = stage ? &op[-1].schema : NULL;
            stage = &plan->stages[plan->stage_count++];
            *stage = (fdl_stage_plan){
                .first_operator = id, .first_run = plan->run_count, .input = input, .rows = input};
        }
        const fdl_status status = add_to_stage(plan, stage, op, error);
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, error);
    }
    return FDL_OK;
}

static fdl_status settle_policies(fdl_plan *plan, fdl_error *error)
{
    int fallback = FDL_ON_ERROR_FAIL;
    for (int id = plan->operator_count; id-- > 0;) {
        if (plan->operators[id].common.on_error != FDL_ON_ERROR_UNSET)
            fallback = plan->operators[id].common.on_error;
    }
    const fdl_operator *serial = NULL;
    for (int i = 0; i < plan->run_count; i++) {
        fdl_operator *op = plan->runs[i];
        if (op->common.on_error == FDL_ON_ERROR_UNSET)
            op->common.on_error = op->batched ? FDL_ON_ERROR_FAIL : fallback;
        if (op->descriptor.flags & FDL_SERIAL)
            serial = op;

        if (op->batched && op->common.on_error != FDL_ON_ERROR_FAIL)
            fdl_fail(error, FDL_OK, "on_error applies to samples, but this works on batches");
        else if (serial && op->common.on_error == FDL_ON_ERROR_REPLACE)
            fdl_fail(error, FDL_OK,
                     "on_error: replace reads records out of turn, but '%s' takes them in order; "
                     "use on_error: skip",
                     serial->descriptor.name);
        else
            continue;
        return fdl_operator_blame(op, FDL_ERROR_USAGE, error);
    }
    return FDL_OK;
}

fdl_status fdl_plan_make(fdl_plan *plan, bool fuse, fdl_error *error)
{
    const size_t count = (size_t)plan->operator_count;
    plan->runs = fdl_arena_zeroed(&plan->arena, count, sizeof(fdl_operator *));
    plan->stages = fdl_arena_zeroed(&plan->arena, count, sizeof *plan->stages);
    if (!plan->runs || !plan->stages)
        return fdl_fail_memory(error);

    uint64_t random_operators = 0;
    for (int id = 0; id < plan->operator_count; id++) {
        fdl_operator *op = &plan->operators[id];
        if (op->descriptor.flags & FDL_RANDOM)
            op->random_key = (fdl_random_key){plan->seed, random_operators++};
        if (!op->batched)
            plan->positions = plan->tickets = op->length;
    }
    FDL_TRY(make_stages(plan, fuse, error));
    return settle_policies(plan, error);
}

void fdl_plan_free(fdl_plan *plan)
{
    for (int id = plan->operator_count; id-- > 0;)
        fdl_operator_close(&plan->operators[id]);
    fdl_arena_free(&plan->arena);
}

int fdl_plan_stage_of(const fdl_plan *plan, int operator_id)
{
    int index = 0;
    while (plan->stages[index].end_operator <= operator_id)
        index++;
    return index;
}

const char *fdl_plan_record_name(const fdl_plan *plan, int64_t record)
{
    const fdl_operator *source = &plan->operators[0];
    const char *name = NULL;
    if (record >= 0 && source->descriptor.record_name)
        name = source->descriptor.record_name(source->state, record);
    return name ? name : "";
}

fdl_error fdl_plan_describe(const fdl_plan *plan, const fdl_ticket *ticket)
{
    fdl_error text;
    const char *name = fdl_plan_record_name(plan, ticket->record);
    if (ticket->record < 0)
        fdl_fail(&text, FDL_OK, "batch %" PRId64 " of epoch %" PRId64, ticket->position,
                 ticket->pass);
    else
        fdl_fail(&text, FDL_OK, "sample %" PRId64, ticket->record);
    if (name[0])
        fdl_error_append(&text, " (%s)", name);
    return text;
}
