/* Observations of what a tree has done, for the tuner and the report. */
#include "core/clock.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"

static void observe_stage_locked(const fdl_tree *tree, int index, fdl_observation *seen)
{
    const fdl_stage *stage = &tree->stages[index];
    const fdl_stage_plan *plan = stage->plan;
    seen->stages[index] = (fdl_stage_observation){
        .parent = -1,
        .rows = (double)fdl_stage_samples_per_item(plan),
        .min_bytes = (double)stage->fixed_bytes,
        .sequences = plan->sequencer != NULL,
        .workers = stage->workers,
        .connector = stage->output.capacity,
        .max_workers = fdl_stage_useful_workers(stage),
        .workers_pinned = plan->workers > 0,
        .connector_pinned = plan->connector > 0,
        .activity = stage->stats.recent,
    };
    for (int i = 0; i < plan->input_count; i++)
        seen->stages[plan->inputs[i]].parent = index;
}

static void observe_locked(const fdl_tree *tree, int64_t now, fdl_observation *seen)
{
    *seen = (fdl_observation){
        .seconds = fdl_seconds(tree->started ? now - tree->trainer.started_at : 0),
        .waited = fdl_seconds(tree->trainer.waited +
                              (tree->trainer.waiting > 0 ? now - tree->trainer.since : 0)),
        .trainer = tree->trainer.stats.recent,
        .cores = tree->settings.cores,
        .memory = (double)tree->settings.memory,
        .held = (double)tree->bytes,
        .first_wait = fdl_seconds(tree->trainer.first_wait),
        .device_wait = fdl_seconds(tree->trainer.device_wait),
        .in_hooks = fdl_seconds(tree->hooks.time),
        .stage_count = tree->plan->stage_count,
        .stages = seen->stages,
    };
    for (int i = 0; i < seen->stage_count; i++)
        observe_stage_locked(tree, i, seen);
}

void fdl_tree_observe_all(fdl_tree *tree, fdl_observation *seen)
{
    pthread_mutex_lock(&tree->lock);
    observe_locked(tree, fdl_tree_clock_locked(tree), seen);
    fdl_activity_add(&seen->trainer, &tree->trainer.stats.earlier);
    for (int i = 0; i < seen->stage_count; i++)
        fdl_activity_add(&seen->stages[i].activity, &tree->stages[i].stats.earlier);
    fdl_tree_unlock(tree);
}

static void start_new_interval(fdl_activity_totals *stats)
{
    fdl_activity_add(&stats->earlier, &stats->recent);
    stats->recent = (fdl_activity){0};
}

bool fdl_tree_observe_recent(fdl_tree *tree, fdl_observation *seen)
{
    pthread_mutex_lock(&tree->lock);
    observe_locked(tree, fdl_tree_clock_locked(tree), seen);
    seen->seconds -= tree->observed.seconds;
    seen->waited -= tree->observed.waited;
    tree->observed.seconds += seen->seconds;
    tree->observed.waited += seen->waited;
    start_new_interval(&tree->trainer.stats);
    for (int i = 0; i < seen->stage_count; i++)
        start_new_interval(&tree->stages[i].stats);
    const bool running = !tree->stopped;
    fdl_tree_unlock(tree);
    return running;
}
