/* Writing where a tree stands as a saved state. */
#include "engine/state/state.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"
#include "io/json.h"
#include "shard/format/checksum.h"

json_t *fdl_state_order(const fdl_plan *plan)
{
    json_t *order = json_array();
    for (int id = 0; id < plan->run.operator_count; id++) {
        if (plan->run.operators[id].identity)
            order = fdl_json_append(order, json_string(plan->run.operators[id].identity));
    }
    return order;
}

json_t *fdl_state_batch_sizes(const fdl_plan *plan)
{
    json_t *sizes = json_array();
    for (const fdl_stage_plan *stage = plan->stages; stage < plan->stages + plan->stage_count;
         stage++) {
        if (stage->batcher && !stage->sequencer)
            sizes = fdl_json_append(sizes, json_integer(stage->batcher->as_batcher->size));
    }
    return sizes;
}

json_t *fdl_state_checksum(const json_t *state)
{
    uint64_t checksum = 0;
    return fdl_checksum_json(state, &checksum) ? json_sprintf("%016" PRIx64, checksum) : NULL;
}

bool fdl_state_is_by_rank(const fdl_plan *plan)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (op->flags & (FDL_STATE_BY_RANK | FDL_DROPS))
            return true;
    }
    return false;
}

bool fdl_state_is_elastic(const fdl_plan *plan)
{
    return plan->sampler_count == 1 && fdl_sampler_partition(plan->samplers) &&
           !fdl_state_is_by_rank(plan);
}

static json_t *numbers_json(const int64_t *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = fdl_json_append(array, json_integer(numbers[i]));
    return array;
}

static json_t *held_json(const fdl_snapshot *snapshot)
{
    json_t *held = json_array();
    for (int64_t i = 0; i < snapshot->entry_count; i++) {
        const fdl_held_entry *entry = &snapshot->held_log[i];
        const int64_t numbers[] = {entry->origin.sampler, entry->origin.pass, entry->origin.slot,
                                   entry->tag, entry->origin.path};
        if (fdl_snapshot_holds(snapshot, i))
            held = fdl_json_append(held, numbers_json(numbers, entry->origin.path ? 5 : 4));
    }
    return held;
}

static json_t *progress_json(fdl_progress progress, int64_t taken);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static json_t *append_inputs(json_t *inputs, const fdl_snapshot *snapshot)
{
    for (const struct fdl_input_progress *input = snapshot->inputs;
         input < snapshot->inputs + snapshot->input_count; input++)
        inputs = snapshot->grouped
                     ? append_inputs(inputs, input->after.snapshot)
                     : fdl_json_append(inputs, progress_json(input->after, input->taken));
    return inputs;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static json_t *progress_json(fdl_progress progress, int64_t taken)
{
    json_t *node = numbers_json((int64_t[]){progress.pass, progress.position, taken}, 3);
    const fdl_snapshot *snapshot = progress.snapshot;
    if (!snapshot)
        return node;
    return fdl_json_append(fdl_json_append(node, append_inputs(json_array(), snapshot)),
                           held_json(snapshot));
}

static json_t *saved_fields_json(const fdl_plan *plan)
{
    json_t *saved_fields = json_array();
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_join *join = plan->run.operators[id].as_join;
        if (join && join->saved_fields.count > 0)
            saved_fields =
                fdl_json_append(saved_fields, numbers_json(join->saved_fields.words,
                                                           (size_t)join->saved_fields.count));
    }
    return saved_fields;
}

/* Two positions of the current pass: where its samples were last partitioned from, and how far all
 * ranks together have come. */
static json_t *partition_range_json(const fdl_plan *plan, fdl_progress progress)
{
    if (!fdl_state_is_elastic(plan))
        return json_null();
    while (progress.snapshot)
        progress = progress.snapshot->inputs[0].after;
    const fdl_sampler *sampler = plan->samplers;
    const fdl_repartition *repartition = &fdl_sampler_partition(sampler)->as_selector->repartition;
    const fdl_schedule *schedule = fdl_sampler_schedule(sampler, progress.pass);
    const int64_t from = repartition->pass == progress.pass ? repartition->done : 0;
    return numbers_json(
        (int64_t[]){from, from + fdl_sampler_samples_before(sampler, schedule, progress.position)},
        2);
}

static fdl_status write_state(fdl_tree *tree, const fdl_resume_point *point, char **text,
                              fdl_error *error)
{
    const fdl_plan *plan = tree->plan;
    const fdl_run *run = &plan->run;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"feedline_state", json_integer(FDL_STATE_VERSION)},
        {"seed", json_sprintf("%" PRIu64, run->seed)},
        {"world", json_integer(run->world)},
        {"rank", fdl_state_is_by_rank(plan) ? json_integer(run->rank) : json_null()},
        {"order", fdl_state_order(plan)},
        {"batch_sizes", fdl_state_batch_sizes(plan)},
        {"progress", progress_json(point->progress, point->steps)},
        {"dealt", partition_range_json(plan, point->progress)},
        {"memos", saved_fields_json(plan)},
    };
    json_auto_t *state = json_object();
    bool complete = true;
    for (size_t i = 0; i < FDL_LENGTH(fields); i++)
        complete &= json_object_set_new(state, fields[i].key, fields[i].value) == 0;
    FDL_TRY(fdl_state_data_save(&tree->state_data, plan, state, error));
    complete = complete && json_object_set_new(state, "checksum", fdl_state_checksum(state)) == 0;
    *text = complete ? fdl_json_dump(state, JSON_COMPACT) : NULL;
    return *text ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_tree_state(fdl_tree *tree, const fdl_batch *last, char **state, fdl_error *error)
{
    fdl_resume_point point;
    if (last && !fdl_batch_resume_point(last, tree->batch_shared, &point))
        return fdl_fail(error, FDL_ERROR_USAGE, "the batch is another iterator's");
    pthread_mutex_lock(&tree->lock);
    fdl_tree_recall_loan_locked(tree);
    point = last ? point : tree->delivered.last;
    fdl_progress_retain(point.progress);
    fdl_tree_unlock(tree);

    const fdl_status status = write_state(tree, &point, state, error);
    fdl_progress_drop(&point.progress);
    return status;
}
