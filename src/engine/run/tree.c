/* Creating a tree, changing its settings, and freeing it. */
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/thread.h"
#include "device/cuda/pinned.h"
#include "engine/run/row_group.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"

enum {
    MAX_SHARED_BATCHES = 2, /* in a chunk */
    IDLE_POOL_LIMIT = 128 << 20,
    /* A claim is sized by the samples before it. This limits how many samples a claim may have
     * to return as a remainder. */
    MAX_VARYING_SAMPLES = 256,
};

static const fdl_executor *const executors[] = {
    [FDL_THREAD_EXECUTOR] = &fdl_thread_executor,
    [FDL_DEVICE_EXECUTOR] = &fdl_device_executor,
};

/* A stream that may block delivers each sample before it reads the next. The next read could
 * otherwise wait for the consumer to have seen a sample that is still in the same chunk. */
static bool has_single_sample_chunks(const fdl_stage_plan *plan)
{
    return fdl_stage_reads_stream(plan) && plan->waits;
}

/* Batches are large, and two of them are enough to cover a trainer's step. Chunks of samples are
 * small, and a longer connector lets the other workers continue while one chunk is slow. */
int fdl_default_connector(const fdl_stage_plan *plan, int workers)
{
    if (has_single_sample_chunks(plan))
        return MAX_VARYING_SAMPLES;
    if (plan->one_of_many)
        return 2;
    return plan->batched ? 2 + workers / 4 : 4 * FDL_MAX(workers, 1);
}

static void limit_claims(fdl_stage *stage)
{
    const fdl_schema *rows = &stage->plan->rows;
    const bool limits_itself = fdl_row_group_limits_itself(stage->tree->plan, stage->plan);
    stage->claim_size = 1;
    /* The batches that a sequencer makes vary in size, whatever their columns. */
    stage->claim_limit =
        stage->plan->sequencer && stage->plan->batcher ? MAX_VARYING_SAMPLES : INT32_MAX;
    /* A sample needs its item even if it is dropped. The first output gives a better estimate. */
    stage->sample_bytes = stage->plan->batcher ? 0 : (double)fdl_item_size(rows->count);
    stage->fixed_bytes = sizeof(fdl_item);
    for (int i = 0; i < rows->count; i++) {
        const fdl_field *field = fdl_schema_at(rows, i);
        stage->fixed_bytes += field->fixed ? field->size : 0;
        stage->prefers_whole_batches |= !field->fixed && limits_itself;
        if (!field->fixed && !limits_itself)
            stage->claim_limit = MAX_VARYING_SAMPLES;
    }
    /* A batch that CUDA shares takes at least 2 MiB, however small it is. */
    if (stage->executor == &fdl_device_executor && stage->tree->plan->device_choice.cuda)
        stage->claim_limit =
            FDL_MIN(stage->claim_limit, MAX_SHARED_BATCHES * stage->plan->batch_rows);
    if (has_single_sample_chunks(stage->plan))
        stage->claim_limit = 1;
}

static void init_stage(fdl_tree *tree, int index)
{
    const fdl_tree_settings *settings = &tree->settings;
    const fdl_stage_plan *plan = &tree->plan->stages[index];
    fdl_stage *stage = &tree->stages[index];
    stage->tree = tree;
    stage->plan = plan;
    stage->executor = executors[plan->executor];
    limit_claims(stage);
    pthread_cond_init(&stage->wake, NULL);

    const int wanted = plan->one_of_many ? 1 : FDL_MAX(settings->workers, plan->min_workers),
              usual = FDL_MIN(wanted, fdl_stage_useful_workers(stage));
    if (settings->workers != FDL_INLINE)
        stage->workers = plan->workers ? plan->workers : usual;
    stage->on_demand = settings->default_workers && !plan->workers && !plan->min_workers;
    const int connector = plan->connector ? plan->connector : settings->connector;
    stage->has_default_connector = connector == 0;
    stage->output.capacity = connector ? connector : fdl_default_connector(plan, stage->workers);
}

static bool allocate_parts(fdl_tree *tree)
{
    const fdl_plan *plan = tree->plan;
    tree->totals = calloc((size_t)plan->run.operator_count, sizeof *tree->totals);
    if (!tree->totals)
        return false;
    for (fdl_stage *stage = tree->stages; stage < tree->stages + plan->stage_count; stage++) {
        if (stage->plan->sequencer && !(stage->sequence = fdl_sequence_new(stage->plan)))
            return false;
        if (tree->settings.workers == FDL_INLINE &&
            !(stage->inline_worker = fdl_stage_new_worker(stage)))
            return false;
    }
    tree->batch_shared = fdl_batch_shared_new(fdl_plan_root(plan)->planned.output, tree->pool);
    return tree->batch_shared != NULL;
}

static fdl_status open_parts(fdl_tree *tree, fdl_error *error)
{
    tree->pool = fdl_pool_new(FDL_MIN(tree->settings.memory / 2, IDLE_POOL_LIMIT));
    if (!tree->pool)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_tree_open_uploads(tree, error));
    return allocate_parts(tree) ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_tree_new(fdl_plan *plan, const fdl_tree_settings *settings, fdl_tree **tree,
                        fdl_error *error)
{
    const size_t size = sizeof(fdl_tree) + (size_t)plan->stage_count * sizeof(fdl_stage);
    fdl_tree *made = aligned_alloc(FDL_ALIGNMENT, FDL_ROUND_UP(size, FDL_ALIGNMENT));
    if (!made)
        return fdl_fail_memory(error);
    memset(made, 0, size);
    made->plan = plan;
    made->settings = *settings;
    made->stages = (fdl_stage *)(made + 1);
    fdl_spinning_mutex_init(&made->lock);
    pthread_mutex_init(&made->loan.lock, NULL);
    pthread_mutex_init(&made->hooks.lock, NULL);
    fdl_condition_init(&made->deliverable);
    fdl_state_data_init(&made->state_data);
    pthread_cond_init(&made->scratch.freed, NULL);
    for (int i = 0; i < plan->stage_count; i++)
        init_stage(made, i);

    const fdl_status status = open_parts(made, error);
    if (status == FDL_OK)
        *tree = made;
    else
        fdl_tree_free(made);
    return status;
}

void fdl_tree_cancel(fdl_tree *tree)
{
    pthread_mutex_lock(&tree->lock);
    fdl_error_set(fdl_tree_stop_locked(tree, FDL_CANCELLED), "the iterator was cancelled");
    fdl_tree_unlock(tree);
}

void fdl_tree_free(fdl_tree *tree)
{
    if (!tree)
        return;
    fdl_tree_cancel(tree);
    pthread_mutex_lock(&tree->lock);
    fdl_tree_end_hooks_locked(tree);
    for (fdl_stage *stage = tree->stages; stage <= fdl_tree_root(tree); stage++) {
        if (stage->inline_worker)
            fdl_stage_drain_locked(stage, stage->inline_worker);
    }
    fdl_tree_unlock(tree);
    fdl_tree_join(tree);
    fdl_tree_free_hooks(tree);
    fdl_uploader_free(tree->uploads.uploader); /* before the chunks, from which it copies */
    fdl_tree_drop_remainders_locked(tree);     /* no other thread is left */
    fdl_chunk_free_list(tree->discarded);
    for (int i = 0; i < tree->plan->stage_count; i++) {
        fdl_stage *stage = &tree->stages[i];
        while (stage->output.head)
            fdl_chunk_free(fdl_connector_pop(&stage->output));
        fdl_chunk_free_list(stage->spare_chunks);
        fdl_sequence_free(stage->sequence);
        fdl_progress_drop(&stage->expansion.before);
        fdl_worker_free(stage->inline_worker);
        pthread_cond_destroy(&stage->wake);
    }
    fdl_progress_drop(&tree->delivered.last.progress);
    fdl_buffer_release(tree->batch_shared);
    fdl_pool_close(tree->pool);
    fdl_cuda_pinned_free(tree->uploads.pinned);
    fdl_bad_samples_free(&tree->delivered.bad);
    fdl_state_data_free(&tree->state_data);
    pthread_cond_destroy(&tree->deliverable);
    pthread_cond_destroy(&tree->scratch.freed);
    pthread_mutex_destroy(&tree->hooks.lock);
    pthread_mutex_destroy(&tree->loan.lock);
    pthread_mutex_destroy(&tree->lock);
    free(tree->replay);
    free(tree->totals);
    free(tree);
}

fdl_stage_settings fdl_tree_stage_settings(fdl_tree *tree, int stage)
{
    pthread_mutex_lock(&tree->lock);
    const fdl_stage_settings settings = {tree->stages[stage].workers,
                                         tree->stages[stage].output.capacity};
    fdl_tree_unlock(tree);
    return settings;
}

fdl_status fdl_tree_check_stage(const fdl_tree *tree, int stage, fdl_stage_settings wanted,
                                fdl_error *error)
{
    const int most = tree->stages[stage].plan->serial ? 1 : FDL_MAX_WORKERS;
    if (tree->settings.workers == FDL_INLINE && wanted.workers != 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "an inline iterator has no workers");
    if (tree->settings.workers != FDL_INLINE && (wanted.workers < 1 || wanted.workers > most))
        return fdl_fail(error, FDL_ERROR_USAGE, "stage %d takes 1 to %d workers, not %d", stage,
                        most, wanted.workers);
    if (wanted.connector < 1 || wanted.connector > FDL_MAX_CONNECTOR)
        return fdl_fail(error, FDL_ERROR_USAGE, "a connector holds 1 to %d chunks, not %d",
                        FDL_MAX_CONNECTOR, wanted.connector);
    return FDL_OK;
}

void fdl_tree_change_stage(fdl_tree *tree, int stage, fdl_stage_settings wanted)
{
    fdl_stage *changed = &tree->stages[stage];
    fdl_error error;
    pthread_mutex_lock(&tree->lock);
    changed->on_demand &= wanted.workers == changed->workers;
    changed->has_default_connector = false;
    changed->workers = wanted.workers;
    changed->output.capacity = wanted.connector;
    const bool short_of_threads = tree->working && !tree->stopped &&
                                  fdl_stage_start_workers_locked(changed, &error) != FDL_OK;
    if (short_of_threads)
        changed->workers = changed->threads;
    fdl_stage_trace_locked(changed);
    fdl_tree_wake_locked(tree);
    fdl_tree_unlock(tree);
    if (short_of_threads)
        fdl_log(tree->plan->run.log, FDL_LOG_WARNING, "stage %d: %s", stage, error.message);
}
