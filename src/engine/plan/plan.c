#include "engine/plan/plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "device/image/render.h"

enum {
    MAX_INPUTS_WITH_OWN_STAGES = 16,
    MAX_STREAMS_WITH_ALL_WORKERS = 64,
};

static bool is_region_top(const fdl_operator *op)
{
    const bool in_region = op->head || op->input_count == 0;
    return in_region && !(op->parent && op->parent->head);
}

static int64_t passes_needed(const fdl_operator *top, int64_t epochs)
{
    for (const fdl_operator *op = top->parent; op; op = op->parent)
        epochs = op->sequencing.cycles ? FDL_ENDLESS : epochs;
    return epochs;
}

static void make_regions(fdl_plan *plan)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (!is_region_top(op))
            continue;
        fdl_region *region = &plan->regions[plan->region_count++];
        *region = (fdl_region){op};
        fdl_region_init(region);
    }
}

/* Regions lie in the order of their operators. */
static int compare_with_region(const void *op, const void *region)
{
    const int id = ((const fdl_operator *)op)->id;
    const fdl_operator *top = ((const fdl_region *)region)->top;
    return (id > top->id) - (id < top->first);
}

static fdl_region *region_of(const fdl_plan *plan, const fdl_operator *op)
{
    return bsearch(op, plan->regions, (size_t)plan->region_count, sizeof *plan->regions,
                   compare_with_region);
}

/* Every sample passes through every stage of its region, and each stage has threads. So the inputs
 * of a large join share a stage, even where they wait. */
static bool shares_stage_of_inputs(const fdl_stage_plan *stage, const fdl_operator *op)
{
    const fdl_operator *join = op->parent;
    while (join && (join->input_count <= MAX_INPUTS_WITH_OWN_STAGES || !join->head))
        join = join->parent;
    if (!join || stage->first_operator < join->first || stage->serial ||
        op->descriptor.flags & FDL_SERIAL)
        return false;
    const bool pins = op->input_count == 0 || op->common.workers || op->common.connector;
    return !pins ||
           (op->common.workers == stage->workers && op->common.connector == stage->connector);
}

static bool starts_stage(const fdl_stage_plan *stage, const fdl_operator *op, bool fuse)
{
    /* Wherever it is written, it acts on the tickets, before any record is read. */
    if (op->selection.below && !op->descriptor.run)
        return false;
    if (fuse && shares_stage_of_inputs(stage, op))
        return false;
    const bool stage_is_closed =
        stage->batcher || stage->serial || stage->drops || stage->workers || stage->connector;
    const bool wants_its_own = op->common.workers || op->common.connector || op->sequencing.next ||
                               op->descriptor.flags & (FDL_SERIAL | FDL_WAITS);
    /* A waiting stage may get far more workers than there are CPUs, so it takes on no CPU work. */
    const bool would_burden = stage->waits && op->descriptor.run;
    return !fuse || stage_is_closed || wants_its_own || would_burden;
}

static bool feeds_join_of_many_streams(const fdl_operator *op)
{
    while ((op = op->parent) && (op->head || op->input_count <= MAX_STREAMS_WITH_ALL_WORKERS))
        continue;
    return op != NULL;
}

static fdl_status begin_stage(fdl_plan *plan, fdl_operator *op, fdl_error *error)
{
    fdl_region *region = region_of(plan, op);
    const bool takes_tickets = region && region->top->first == op->id;
    fdl_stage_plan *stage = &plan->stages[plan->stage_count++];
    *stage = (fdl_stage_plan){
        .first_operator = op->id,
        .first_run = plan->run_count,
        .input_count = op->sequencing.next ? op->input_count : !takes_tickets,
        .region = region,
        .branching = region && region->top->branch != region->top->first,
        .one_of_many = feeds_join_of_many_streams(op),
        .sequencer = op->sequencing.next ? op : NULL,
    };
    if (takes_tickets)
        region->first_run = plan->run_count;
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

static void link_views(fdl_operator *giver, fdl_operator *taker, bool same_stage)
{
    if (!giver->viewing.gives || !taker->viewing.takes ||
        giver->viewing.column != taker->viewing.column)
        return;
    giver->viewing.follower = taker;
    giver->viewing.joined_after = taker->viewing.joined_before = same_stage;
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
    const unsigned flags = op->descriptor.flags;
    op->stage = (int)(stage - plan->stages);
    op->runs_before = plan->run_count;
    stage->end_operator = op->id + 1;
    stage->least_workers = FDL_MAX(stage->least_workers, op->waiting.workers);
    stage->serial |= flags & FDL_SERIAL || op->sequencing.next;
    stage->waits |= (flags & FDL_WAITS) != 0;
    stage->drops |= flags & FDL_DROPS || op->grouping.drop_last || op->sequencing.next;
    stage->batched = op->batched;
    stage->sparse |= stage->branching || op->caching.kept_by;
    FDL_TRY(pin(&stage->workers, op->common.workers, "workers", error));
    FDL_TRY(pin(&stage->connector, op->common.connector, "connector", error));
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
    if (op->grouping.size) {
        const int64_t most = fdl_lengths_most(op->inputs[0]->lengths, plan->run.world);
        stage->batcher = op;
        stage->batch_rows = most > 0 ? FDL_MIN(op->grouping.size, most) : op->grouping.size;
    }
    return FDL_OK;
}

/* Inside a region, what leaves a stage includes the branches that still wait for their join. */
static fdl_status settle_columns(fdl_plan *plan, fdl_stage_plan *stage, int id_count,
                                 fdl_error *error)
{
    const fdl_operator *last = &plan->run.operators[stage->end_operator - 1];
    const fdl_operator *op = stage->batcher ? last->inputs[0] : last;
    fdl_schema *rows = &stage->rows;
    *rows = op->schema;
    stage->output = stage->batcher ? &last->schema : rows;
    if (!fdl_schema_detach(rows, id_count, &plan->arena))
        return fdl_fail_memory(error);
    for (; op->head && !is_region_top(op); op = op->parent) {
        for (fdl_operator **before = op->parent->inputs; *before != op; before++) {
            const fdl_schema *waiting = &(*before)->schema;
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

static fdl_status make_stages(fdl_plan *plan, bool fuse, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        fdl_operator *op = &plan->run.operators[id];
        const fdl_region *region = region_of(plan, op);
        if (id == 0 || (region && region->top->first == id) ||
            starts_stage(&plan->stages[plan->stage_count - 1], op, fuse))
            FDL_TRY(begin_stage(plan, op, error));
        const fdl_status status =
            add_to_stage(plan, &plan->stages[plan->stage_count - 1], op, error);
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, error);
    }
    int id_count = 0; /* a sample has room for the columns of all operators so far */
    for (fdl_stage_plan *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        for (int id = stage->first_operator; id < stage->end_operator; id++)
            id_count = FDL_MAX(id_count, plan->run.operators[id].schema.id_count);
        FDL_TRY(settle_columns(plan, stage, id_count, error));
    }
    return FDL_OK;
}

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
    if (op->common.on_error == FDL_ON_ERROR_REPLACE && in_order)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "on_error: replace reads records out of turn, but here they come in order, "
                        "as a stream or through a serial operator; use on_error: skip");
    return FDL_OK;
}

static fdl_status settle_policies(fdl_plan *plan, fdl_error *error)
{
    const int fallback = plan->run.on_error;
    const fdl_operator *serial = NULL;
    for (int i = 0; i < plan->run_count; i++) {
        fdl_operator *op = plan->runs[i];
        if (serial && region_of(plan, serial) != region_of(plan, op))
            serial = NULL;
        if (op->descriptor.flags & FDL_SERIAL)
            serial = op;
        const bool in_order = serial || !op->head;
        const bool can_follow =
            !op->batched && !op->joined && !(in_order && fallback == FDL_ON_ERROR_REPLACE);
        if (op->common.on_error == FDL_ON_ERROR_UNSET)
            op->common.on_error = can_follow ? fallback : FDL_ON_ERROR_FAIL;
        if (check_policy(op, in_order, error) != FDL_OK)
            return fdl_operator_blame(op, FDL_ERROR_USAGE, error);
    }
    return FDL_OK;
}

/* A rank that took fewer steps would leave the others waiting in their next exchange for ever. */
static fdl_status check_ranks(const fdl_plan *plan, fdl_error *error)
{
    const fdl_operator *root = fdl_plan_root(plan);
    const int world = plan->run.world, shortest = fdl_lengths_shortest(root->lengths, world);
    if (world > 1 && !root->partitioned)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there are %d ranks, and each would get all the data; add partition to the "
                        "pipeline, or pass a world of 1",
                        world);
    if (world > 1 && root->length == FDL_VARIES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the length of an epoch is not known ahead, so the ranks' steps could "
                        "differ; add an endless repeat, and end it with take if you need epochs");
    if (root->lengths[shortest] != fdl_lengths_most(root->lengths, world))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "rank %d would take fewer steps than another; add batch, or " FDL_EVEN_OUT,
                        shortest);
    return FDL_OK;
}

fdl_status fdl_plan_make(fdl_plan *plan, int64_t epochs, bool fuse, fdl_error *error)
{
    FDL_TRY(check_ranks(plan, error));
    const fdl_schema *delivered = &fdl_plan_root(plan)->schema;
    for (int i = 0; i < delivered->count; i++) {
        if (fdl_schema_at(delivered, i)->rendering)
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "a device makes column '%s' a batch at a time; add batch, or use the device host",
                fdl_schema_at(delivered, i)->column.name);
    }
    const size_t count = (size_t)plan->run.operator_count;
    plan->runs = fdl_arena_zeroed(&plan->arena, count, sizeof(fdl_operator *));
    plan->regions = fdl_arena_zeroed(&plan->arena, count, sizeof *plan->regions);
    plan->stages = fdl_arena_zeroed(&plan->arena, count, sizeof *plan->stages);
    if (!plan->runs || !plan->regions || !plan->stages)
        return fdl_fail_memory(error);
    make_regions(plan);
    FDL_TRY(make_stages(plan, fuse, error));
    for (fdl_stage_plan *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++)
        stage->passes = passes_needed(&plan->run.operators[stage->end_operator - 1], epochs);
    return settle_policies(plan, error);
}

void fdl_plan_free(fdl_plan *plan)
{
    fdl_router_free(plan->run.router);
    fdl_task_lists_free(plan->task_lists);
    for (int id = plan->run.operator_count; id-- > 0;)
        fdl_operator_close(&plan->run.operators[id]);
    fdl_renderer_free(plan->devicing.renderer);
    fdl_arena_free(&plan->arena);
}

int fdl_plan_stage_of(const fdl_plan *plan, int operator_id)
{
    return plan->run.operators[operator_id].stage;
}

fdl_text fdl_plan_stage_name(const fdl_plan *plan, int stage)
{
    const int first = plan->stages[stage].first_operator, end = plan->stages[stage].end_operator;
    fdl_text name;
    fdl_text_set(&name, "stage %d (%s", stage, plan->run.operators[first].descriptor.name);
    if (end - first > 1)
        fdl_text_append(&name, "%s%s", end - first > 2 ? " to " : ", ",
                        plan->run.operators[end - 1].descriptor.name);
    fdl_text_append(&name, ")");
    return name;
}

const char *fdl_plan_record_name(const fdl_plan *plan, const fdl_ticket *ticket)
{
    const fdl_operator *source = &plan->run.operators[ticket->source];
    const char *name = NULL;
    if (source->descriptor.record_name)
        name = source->descriptor.record_name(source->state, ticket->record);
    return name ? name : "";
}

fdl_text fdl_plan_describe(const fdl_plan *plan, const fdl_ticket *ticket)
{
    fdl_text text;
    const char *name = fdl_plan_record_name(plan, ticket);
    if (plan->run.operators[ticket->source].batched)
        fdl_text_set(&text, "batch %" PRId64 " of epoch %" PRId64, ticket->record, ticket->pass);
    else
        fdl_text_set(&text, "sample %" PRId64, ticket->record);
    if (name[0])
        fdl_text_append(&text, " (%s)", name);
    return text;
}
