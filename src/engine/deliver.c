/* The caller's end of the tree: taking items from the last connector. */
#include <inttypes.h>

#include "core/clock.h"
#include "core/error.h"
#include "engine/batch.h"
#include "engine/stage.h"

static void stop_for_memory_locked(fdl_tree *tree)
{
    fdl_fail_memory(fdl_tree_stop_locked(tree, FDL_ERROR_SYSTEM));
}

static void start_locked(fdl_tree *tree)
{
    tree->started = true;
    for (int i = 0; i < tree->plan->stage_count && !tree->stopped; i++) {
        fdl_error error;
        const fdl_status status = fdl_stage_staff_locked(&tree->stages[i], &error);
        if (status != FDL_OK)
            fdl_fail(fdl_tree_stop_locked(tree, status), status, "%s", error.message);
    }
}

/* NULL for a hole, or if the item has stopped the tree. */
static fdl_batch *take_item_locked(fdl_tree *tree, const fdl_item *item)
{
    for (const fdl_fault *fault = item->faults; fault; fault = fault->next) {
        if (fault->action == FDL_ON_ERROR_FAIL)
            fdl_fail(fdl_tree_stop_locked(tree, fault->status), FDL_OK, "%s", fault->message);
        else if (!fdl_bad_samples_add(&tree->delivered.bad, fault, tree->plan))
            stop_for_memory_locked(tree);
    }
    if (item->fate == FDL_HOLE)
        return NULL;

    fdl_batch *batch = NULL;
    if (item->fate == FDL_LIVE && !tree->stopped)
        batch = fdl_batch_new(item, tree->column_names, tree->delivered.step, tree->pool);
    if (!batch) {
        stop_for_memory_locked(tree); /* unless it has stopped with a better reason */
        return NULL;
    }
    tree->delivered.step++;
    tree->delivered.steps++;
    tree->delivered.samples += item->samples;
    return batch;
}

static void retire_chunk_locked(fdl_tree *tree)
{
    fdl_chunk *chunk = fdl_connector_pop(&fdl_tree_root(tree)->output);
    if (chunk->ending == FDL_ENDS_RUN)
        fdl_fail(fdl_tree_stop_locked(tree, FDL_END), FDL_OK, "the last epoch has ended");
    else if (chunk->ending == FDL_ENDS_PASS && tree->delivered.step == 0)
        fdl_fail(fdl_tree_stop_locked(tree, FDL_ERROR_DATA), FDL_OK,
                 "epoch %" PRId64 " delivered nothing: every sample was skipped or dropped",
                 chunk->pass->number);
    if (chunk->ending != FDL_GOES_ON)
        tree->delivered.step = 0;
    fdl_tree_discard_locked(tree, chunk);
    fdl_tree_wake_locked(tree);
}

/* Takes from the chunk that is due, up to its first live item. */
static fdl_batch *take_locked(fdl_tree *tree, fdl_chunk *chunk)
{
    fdl_batch *batch = NULL;
    while (!batch && !tree->stopped && chunk->taken < chunk->count) {
        fdl_item *item = fdl_chunk_item(chunk, chunk->taken++);
        batch = take_item_locked(tree, item);
        fdl_item_clear(item);
    }
    if (chunk->taken == chunk->count)
        retire_chunk_locked(tree);
    return batch;
}

/* Works for the last stage that can, so that no more is done than the next step needs. */
static bool work_inline_locked(fdl_tree *tree)
{
    for (fdl_stage *stage = fdl_tree_root(tree); stage; stage = stage->input) {
        fdl_worker *worker = stage->inline_worker;
        if (!worker)
            return false;
        stage->inline_worker = NULL;
        const bool worked = fdl_stage_work_locked(stage, worker);
        stage->inline_worker = worker;
        if (worked) {
            pthread_cond_broadcast(&tree->deliverable); /* other callers may want the worker */
            return true;
        }
    }
    return false;
}

static void wait_locked(fdl_tree *tree, int64_t deadline)
{
    const int64_t start = fdl_now();
    const struct timespec until = fdl_timespec(deadline);
    if (!work_inline_locked(tree))
        pthread_cond_timedwait(&tree->deliverable, &tree->lock, &until);
    tree->delivered.wait_time += fdl_now() - start;
}

static fdl_status next_locked(fdl_tree *tree, int64_t deadline, fdl_batch **batch, fdl_error *error)
{
    if (!tree->started)
        start_locked(tree);
    for (bool late = false; !tree->stopped;) {
        fdl_chunk *chunk = fdl_connector_peek(&fdl_tree_root(tree)->output);
        if (chunk) {
            *batch = take_locked(tree, chunk);
            if (*batch)
                return FDL_OK;
        } else if (late) {
            return fdl_fail(error, FDL_TIMEOUT, "no batch came in time");
        } else {
            wait_locked(tree, deadline);
            late = fdl_now() >= deadline;
        }
    }
    return fdl_fail(error, tree->status, "%s", tree->error.message);
}

fdl_status fdl_tree_next(fdl_tree *tree, int64_t deadline, fdl_batch **batch, fdl_error *error)
{
    pthread_mutex_lock(&tree->lock);
    const fdl_status status = next_locked(tree, deadline, batch, error);
    pthread_mutex_unlock(&tree->lock);
    return status;
}
