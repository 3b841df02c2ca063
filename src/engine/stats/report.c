/* Snapshots of a tree's plan and statistics. */
#include "engine/run/stage.h"
#include "engine/run/tree.h"

static const void *report_operator_locked(const fdl_tree *tree, int id, fdl_arena *arena)
{
    const fdl_operator *op = &tree->plan->run.operators[id];
    const fdl_schema *schema = &op->schema;
    const fdl_column **columns =
        fdl_arena_zeroed(arena, (size_t)schema->count, sizeof(fdl_column *));
    fdl_counter_report counters[FDL_MAX_COUNTERS];
    int count = 0;
    for (; count < FDL_MAX_COUNTERS && op->report.counters[count].name; count++)
        counters[count] =
            (fdl_counter_report){op->report.counters[count].name, op->report.counters[count].value};
    const fdl_operator_report report = {
        .name = op->name,
        .stage = fdl_plan_stage_of(tree->plan, id),
        .parent = op->parent ? op->parent->id : -1,
        .input_count = op->input_count,
        .length = op->length,
        .passes = fdl_operator_use(op).passes,
        .column_count = schema->count,
        .columns = columns,
        .samples = tree->totals[id].samples,
        .seconds = tree->totals[id].time,
        .counter_count = count,
        .counters = fdl_arena_copy(arena, counters, (size_t)count * sizeof counters[0]),
    };
    if (!columns || !report.counters)
        return NULL;
    for (int i = 0; i < schema->count; i++)
        columns[i] = &fdl_schema_at(schema, i)->column;
    return fdl_arena_copy(arena, &report, sizeof report);
}

static const void *report_stage_locked(const fdl_stage *stage, fdl_arena *arena)
{
    fdl_activity all = stage->stats.earlier;
    fdl_activity_add(&all, &stage->stats.recent);
    const fdl_stage_report report = {
        .first_operator = stage->plan->first_operator,
        .operator_count = stage->plan->end_operator - stage->plan->first_operator,
        .workers = stage->workers,
        .connector = stage->output.capacity,
        .chunk = stage->claim_size,
        .filled = stage->output.filled,
        .samples = (int64_t)all.samples,
        .busy_seconds = all.busy,
        .cpu_seconds = all.cpu,
        .blocked_seconds = all.blocked,
    };
    return fdl_arena_copy(arena, &report, sizeof report);
}

static bool take_snapshot_locked(const fdl_tree *tree, fdl_report *report, fdl_arena *arena)
{
    const fdl_plan *plan = tree->plan;
    const fdl_bad_samples *bad = &tree->delivered.bad;
    const fdl_operator_report **operators =
        fdl_arena_zeroed(arena, (size_t)plan->run.operator_count, sizeof(void *));
    const fdl_stage_report **stages =
        fdl_arena_zeroed(arena, (size_t)plan->stage_count, sizeof(void *));
    const fdl_bad_sample **bad_samples =
        fdl_arena_zeroed(arena, (size_t)bad->count, sizeof(void *));
    *report = (fdl_report){
        .steps = tree->delivered.steps,
        .samples = tree->delivered.samples,
        .skipped = bad->skipped,
        .replaced = bad->replaced,
        .memory_budget = tree->settings.memory,
        .memory_used = fdl_tree_used_locked(tree),
        .memory_peak = tree->peak_bytes,
        .instruction_set = fdl_isa_names[plan->run.isa],
        .device = plan->device_choice.chosen ? plan->device_choice.chosen : "host",
        .rank = plan->run.rank,
        .world = plan->run.world,
        .operator_count = plan->run.operator_count,
        .stage_count = plan->stage_count,
        .operators = operators,
        .stages = stages,
        .bad_sample_count = bad->count,
        .bad_samples = bad_samples,
    };

    bool complete = operators && stages && bad_samples;
    for (int id = 0; complete && id < plan->run.operator_count; id++)
        complete = (operators[id] = report_operator_locked(tree, id, arena)) != NULL;
    for (int i = 0; complete && i < plan->stage_count; i++)
        complete = (stages[i] = report_stage_locked(&tree->stages[i], arena)) != NULL;
    int64_t i = bad->count;
    for (const fdl_bad_entry *entry = bad->newest; complete && entry; entry = entry->older)
        complete = (bad_samples[--i] = fdl_arena_copy(arena, entry, sizeof entry->sample)) != NULL;
    return complete;
}

bool fdl_tree_report(fdl_tree *tree, fdl_report *report, fdl_arena *arena)
{
    pthread_mutex_lock(&tree->lock);
    fdl_tree_recall_loan_locked(tree);
    const bool complete = take_snapshot_locked(tree, report, arena);
    fdl_tree_unlock(tree);
    return complete;
}
