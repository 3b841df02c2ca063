/* Groups neighbouring operators into stages. One worker takes a sample through all operators of a
 * stage, so nothing is queued or copied between them. */
#include "core/expander_rules.h"
#include "engine/plan/passes/passes.h"

enum {
    MAX_INPUTS_WITH_OWN_STAGES = 16,
    MAX_STREAMS_WITH_ALL_WORKERS = 64,
};

static bool has_one_pass_per_epoch(const fdl_operator *top)
{
    for (const fdl_operator *op = top->parent; op; op = op->parent) {
        if (op->as_sequencer && op->as_sequencer->cycles)
            return false;
    }
    return true;
}

/* Every sample passes through every stage of its sampler, and each stage has threads. So the inputs
 * of a large join share a stage, even where they wait. */
static bool shares_stage_of_inputs(const fdl_stage_plan *stage, const fdl_operator *op)
{
    const fdl_operator *join = op->parent;
    while (join && (join->input_count <= MAX_INPUTS_WITH_OWN_STAGES || !join->last_selector))
        join = join->parent;
    if (!join || stage->first_operator < join->node.first || stage->serial ||
        op->flags & FDL_SERIAL)
        return false;
    const bool pins = op->input_count == 0 || op->common.workers || op->common.connector;
    return !pins ||
           (op->common.workers == stage->workers && op->common.connector == stage->connector);
}

/* A stream has one worker, so later work gets stages of its own. The exception is quick work on a
 * stream's chunks, which costs far less than passing each sample on. */
static bool joins_stream(const fdl_plan *plan, const fdl_stage_plan *stage, const fdl_operator *op)
{
    const fdl_source *source = plan->run.operators[stage->first_operator].as_source;
    return source && source->streams_chunks && !fdl_operator_is_users(op) &&
           (!fdl_operator_runs(op) || (op->chunks.run && !op->as_image));
}

static bool starts_stage(const fdl_plan *plan, const fdl_operator *op, bool fuse)
{
    const fdl_stage_plan *stage = &plan->stages[plan->stage_count - 1];
    /* Wherever it is written, it acts on the tickets, before any record is read. */
    if (fdl_operator_selects(op) && !fdl_operator_runs(op))
        return false;
    if (fuse && shares_stage_of_inputs(stage, op))
        return false;
    const bool stage_is_closed = stage->batcher ||
                                 (stage->serial && !joins_stream(plan, stage, op)) ||
                                 stage->drops || stage->workers || stage->connector;
    const bool needs_own_stage = op->common.workers || op->common.connector || op->as_sequencer ||
                                 op->as_expander || op->flags & (FDL_SERIAL | FDL_WAITS) ||
                                 op->chunks.min_rows > 1;
    /* A waiting stage may get far more workers than there are CPUs, so it takes on no CPU work. */
    const bool adds_cpu_work = stage->waits && fdl_operator_runs(op);
    /* The claims of a stage that makes batches end with a batch. That would cut each input chunk
     * into several calls, and some would have few rows. */
    const bool splits_calls = op->as_batcher && stage->min_rows > 0 && stage->input_count > 0;
    return !fuse || stage_is_closed || needs_own_stage || adds_cpu_work || splits_calls;
}

/* A device makes images a batch at a time, so its work begins where they are batched. */
static fdl_executor_kind executor_of(const fdl_operator *op)
{
    const fdl_schema *rows = op->as_batcher ? op->inputs[0]->planned.output : NULL;
    for (int i = 0; rows && i < rows->count; i++) {
        if (fdl_schema_at(rows, i)->rendering)
            return FDL_DEVICE_EXECUTOR;
    }
    return FDL_THREAD_EXECUTOR;
}

static bool feeds_join_of_many_streams(const fdl_operator *op)
{
    while ((op = op->parent) &&
           (op->last_selector || op->input_count <= MAX_STREAMS_WITH_ALL_WORKERS))
        continue;
    return op != NULL;
}

static fdl_status begin_stage(fdl_plan *plan, fdl_operator *op, bool split_for_executor,
                              fdl_error *error)
{
    fdl_sampler *sampler = fdl_plan_sampler_of(plan, op);
    const bool takes_tickets = sampler && sampler->top->node.first == op->id;
    fdl_stage_plan *stage = &plan->stages[plan->stage_count++];
    *stage = (fdl_stage_plan){
        .first_operator = op->id,
        .first_run = plan->run_count,
        .input_count = op->as_sequencer ? op->input_count : !takes_tickets,
        .sampler = sampler,
        .branching = sampler && sampler->top->node.branch != sampler->top->node.first,
        .one_of_many = feeds_join_of_many_streams(op),
        .sequencer = op->as_sequencer ? op : NULL,
        .expander = op->as_expander ? op : NULL,
        .executor = executor_of(op),
        .split_for_executor = split_for_executor,
    };
    if (stage->executor == FDL_DEVICE_EXECUTOR)
        fdl_plan_note(plan, "%s runs on the device, as stage %d", op->name, plan->stage_count - 1);
    if (takes_tickets)
        sampler->first_run = plan->run_count;
    stage->inputs = fdl_arena_zeroed(&plan->arena, (size_t)stage->input_count, sizeof(int));
    if (!stage->inputs)
        return fdl_fail_memory(error);
    for (int i = 0; i < stage->input_count; i++) {
        stage->inputs[i] =
            fdl_plan_stage_of(plan, stage->sequencer ? op->inputs[i]->id : op->id - 1);
        plan->stages[stage->inputs[i]].consumer = plan->stage_count - 1;
    }
    return FDL_OK;
}

static fdl_status pin(int *pinned, int64_t wanted, const char *name, fdl_error *error)
{
    if (wanted && *pinned && wanted != *pinned)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it shares the stage of the operator before it, which has %s: %d", name,
                        *pinned);
    *pinned = wanted ? (int)wanted : *pinned;
    return FDL_OK;
}

static fdl_status add_to_stage(fdl_plan *plan, fdl_stage_plan *stage, fdl_operator *op,
                               fdl_error *error)
{
    const unsigned flags = op->flags;
    op->planned.stage = (int)(stage - plan->stages);
    op->planned.runs_before = plan->run_count;
    stage->end_operator = op->id + 1;
    if (op->as_source)
        stage->min_workers = FDL_MAX(stage->min_workers, op->as_source->min_workers);
    stage->serial |= flags & FDL_SERIAL || op->as_sequencer;
    stage->waits |= (flags & FDL_WAITS) != 0;
    stage->drops |= flags & FDL_DROPS || (op->as_batcher && op->as_batcher->drop_last) ||
                    op->as_sequencer || op->as_expander;
    stage->batched = op->batched;
    if (op->chunks.min_rows > 1)
        stage->min_rows = FDL_MIN(op->chunks.min_rows, INT32_MAX);
    stage->sparse |= stage->branching || op->planned.cached_by;
    FDL_TRY(pin(&stage->workers, op->common.workers, "workers", error));
    FDL_TRY(pin(&stage->connector, op->common.connector, "connector", error));
    if (stage->serial && stage->workers > 1)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it takes samples one at a time, so it cannot have %d workers",
                        stage->workers);

    if (fdl_operator_runs(op))
        plan->runs[plan->run_count++] = op;
    stage->end_run = plan->run_count;
    if (op->as_batcher) {
        const int64_t most = fdl_lengths_max(op->inputs[0]->lengths, plan->run.world);
        stage->batcher = op;
        stage->records_row_tickets = fdl_batches_are_split(op);
        stage->batch_rows = most > 0 ? FDL_MIN(op->as_batcher->size, most) : op->as_batcher->size;
    }
    return FDL_OK;
}

/* Inside a sampler, what leaves a stage includes the branches that still wait for their join. */
static fdl_status set_columns(fdl_plan *plan, fdl_stage_plan *stage, int id_count, fdl_error *error)
{
    const fdl_operator *last = &plan->run.operators[stage->end_operator - 1];
    const fdl_operator *op = stage->batcher ? last->inputs[0] : last;
    fdl_schema *rows = &stage->rows;
    *rows = *op->planned.output;
    stage->output = stage->batcher ? last->planned.output : rows;
    if (!fdl_schema_detach(rows, id_count, &plan->arena))
        return fdl_fail_memory(error);
    for (; op->last_selector && !fdl_is_sampler_top(op); op = op->parent) {
        for (fdl_operator **before = op->parent->inputs; *before != op; before++) {
            const fdl_schema *waiting = (*before)->planned.output;
            for (int i = 0; i < waiting->count; i++) {
                fdl_field *field = &rows->fields[waiting->ids[i]];
                if (!field->column.name) {
                    rows->ids[rows->count++] = waiting->ids[i];
                    *field = *fdl_schema_at(waiting, i);
                }
                field->fixed &= fdl_schema_at(waiting, i)->fixed; /* branches may share the id */
            }
        }
    }
    return FDL_OK;
}

fdl_status fdl_fuse_stages(fdl_plan *plan, fdl_error *error)
{
    const size_t count = (size_t)plan->run.operator_count;
    const bool fuse = plan->options.fuse;
    plan->runs = fdl_arena_zeroed(&plan->arena, count, sizeof(fdl_operator *));
    plan->stages = fdl_arena_zeroed(&plan->arena, count, sizeof *plan->stages);
    if (!plan->runs || !plan->stages)
        return fdl_fail_memory(error);
    for (int id = 0; id < plan->run.operator_count; id++) {
        fdl_operator *op = &plan->run.operators[id];
        const fdl_sampler *sampler = fdl_plan_sampler_of(plan, op);
        const bool starts =
            id == 0 || (sampler && sampler->top->node.first == id) || starts_stage(plan, op, fuse);
        if (starts || executor_of(op) != FDL_THREAD_EXECUTOR)
            FDL_TRY(begin_stage(plan, op, !starts, error));
        const fdl_status status =
            add_to_stage(plan, &plan->stages[plan->stage_count - 1], op, error);
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, error);
    }
    int id_count = 0; /* a sample has room for the columns of all operators so far */
    for (fdl_stage_plan *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        for (int id = stage->first_operator; id < stage->end_operator; id++)
            id_count = FDL_MAX(id_count, plan->run.operators[id].schema.id_count);
        FDL_TRY(set_columns(plan, stage, id_count, error));
        stage->one_pass_per_epoch =
            has_one_pass_per_epoch(&plan->run.operators[stage->end_operator - 1]);
    }
    fdl_plan_note(plan, "%zu operator%s in %d stage%s", count, count == 1 ? " runs" : "s run",
                  plan->stage_count, plan->stage_count == 1 ? "" : "s");
    return FDL_OK;
}
