/* The caller's end of the tree: taking items from the last connector. */
#include <inttypes.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"

static void begin_epoch_locked(fdl_tree *tree, int64_t epoch)
{
    tree->delivered.epoch = epoch;
    if (tree->settings.epochs != FDL_ENDLESS && epoch >= tree->settings.epochs)
        fdl_error_set(fdl_tree_stop_locked(tree, FDL_END), "the last epoch has ended");
}

/* A caller that sets no number of epochs, and is told when each ends, often wants only one. So its
 * second epoch is begun only when it asks for that. Later epochs are begun ahead. */
static int64_t first_epoch_limit(const fdl_tree_settings *settings, int64_t first_epoch)
{
    if (settings->epochs != FDL_ENDLESS)
        return settings->epochs;
    return settings->epoch_ends ? fdl_multiply_add(first_epoch, 1, 1) : INT64_MAX;
}

static void ask_for_epoch_locked(fdl_tree *tree)
{
    if (tree->stopped || !tree->working || tree->delivered.epoch < tree->epoch_limit)
        return;
    tree->epoch_limit = INT64_MAX;
    fdl_tree_wake_locked(tree);
}

static void start_locked(fdl_tree *tree)
{
    const int64_t epoch = FDL_MAX(tree->delivered.last.progress.pass, tree->settings.first_epoch);
    tree->epoch_limit = first_epoch_limit(&tree->settings, epoch);
    fdl_tree_begin_hooks_locked(tree);
    tree->working = true;
    pthread_cond_broadcast(&tree->deliverable); /* for other callers of an inline tree */
    begin_epoch_locked(tree, epoch);
    /* The sources come last. Their stages could otherwise start all the threads that the system
     * allows, before a later stage has its first. */
    for (int i = tree->plan->stage_count - 1; i >= 0 && !tree->stopped; i--) {
        fdl_error error;
        const fdl_status status = fdl_stage_start_workers_locked(&tree->stages[i], &error);
        if (status != FDL_OK)
            fdl_fail(fdl_tree_stop_locked(tree, status), status, "%s", error.message);
    }
}

void fdl_tree_record_faults_locked(fdl_tree *tree, const fdl_item *item)
{
    for (const fdl_fault *fault = item->faults; fault; fault = fault->next) {
        if (fault->action == FDL_ON_ERROR_FAIL)
            fdl_error_set(fdl_tree_stop_locked(tree, fault->status), "%s", fault->message);
        else if (!fdl_bad_samples_add(&tree->delivered.bad, fault, tree->plan))
            fdl_tree_stop_for_memory_locked(tree);
    }
}

static void advance_resume_point(fdl_tree *tree, fdl_item *item, fdl_delivery *self)
{
    fdl_progress_drop(&self->previous.progress);
    self->previous = tree->delivered.last;
    tree->delivered.last =
        (fdl_resume_point){fdl_progress_take(&item->after), ++tree->delivered.step};
}

void fdl_tree_deliver_item(fdl_tree *tree, fdl_item *item, fdl_delivery *delivery)
{
    fdl_batch_take_item(delivery->batch, item, tree->delivered.step);
    advance_resume_point(tree, item, delivery);
    delivery->steps = ++tree->delivered.steps;
    tree->delivered.samples += item->samples;
}

/* False for an empty slot, before the first epoch, or if the item has stopped the tree. */
static bool take_item_locked(fdl_tree *tree, fdl_item *item, int64_t epoch, fdl_delivery *self)
{
    fdl_tree_record_faults_locked(tree, item);
    tree->delivered.skipped |= item->outcome == FDL_EMPTY_SLOT && item->faults;
    if (item->outcome == FDL_EMPTY_SLOT)
        return false;
    if (item->outcome == FDL_LIVE && epoch < tree->settings.first_epoch) {
        advance_resume_point(tree, item, self);
        return false;
    }
    if (item->outcome != FDL_LIVE || tree->stopped || !self->batch) {
        fdl_tree_stop_for_memory_locked(tree); /* unless the tree has already stopped */
        return false;
    }
    fdl_tree_deliver_item(tree, item, self);
    return true;
}

/* An epoch without steps is an error, unless skipped samples took the places of its steps. In an
 * endless run it is an error even then, since the call would never return. The report's count of
 * skipped samples cannot be used here, because stages add to it ahead of delivery. */
static void end_epoch_locked(fdl_tree *tree, int64_t epoch)
{
    const bool skipped = tree->delivered.skipped;
    if (tree->delivered.step == 0 && (!skipped || tree->settings.epochs == FDL_ENDLESS))
        fdl_error_set(
            fdl_tree_stop_locked(tree, FDL_ERROR_DATA), "epoch %" PRId64 " delivered nothing: %s",
            epoch,
            skipped ? "every sample was skipped"
                    : "a stream was empty, or all of it was skipped, filtered out or dropped");
    tree->delivered.epoch_ended =
        tree->settings.epoch_ends && !tree->stopped && epoch >= tree->settings.first_epoch;
    tree->delivered.step = 0;
    tree->delivered.skipped = false;
    begin_epoch_locked(tree, epoch + 1);
    /* Other callers are already waiting for the next epoch. If no stage could begin it, a worker
     * would report the run as stuck. */
    if (tree->trainer.waiting > 1)
        ask_for_epoch_locked(tree);
}

static void retire_chunk_locked(fdl_tree *tree)
{
    fdl_chunk *chunk = fdl_stage_pop_locked(fdl_tree_root(tree));
    if (chunk->ending == FDL_ENDS_PASS)
        end_epoch_locked(tree, chunk->pass);
    fdl_tree_discard_locked(tree, chunk);
    fdl_stage_wake_locked(fdl_tree_root(tree));
}

static bool needs_upload(const fdl_tree *tree, const fdl_item *item, int64_t epoch)
{
    return tree->uploads.uploader && item->outcome == FDL_LIVE &&
           epoch >= tree->settings.first_epoch;
}

/* Takes from the chunk that is due, up to its first live item. False if there was none, or if that
 * item has not yet arrived on its GPU. */
static bool take_locked(fdl_tree *tree, fdl_chunk *chunk, fdl_delivery *self)
{
    bool taken = false;
    while (!taken && !tree->stopped && chunk->taken < chunk->count) {
        fdl_item *item = fdl_chunk_item(chunk, chunk->taken);
        if (needs_upload(tree, item, chunk->pass) &&
            !fdl_tree_upload_locked(tree, self->deadline)) {
            self->upload_is_late = fdl_now() >= self->deadline;
            return false;
        }
        chunk->taken++;
        taken = take_item_locked(tree, item, chunk->pass, self);
        fdl_item_clear(item);
    }
    if (chunk->taken == chunk->count)
        retire_chunk_locked(tree);
    return taken;
}

/* Does the work of the last stage that has any, so that no more is done than the next step
 * needs. */
static bool work_inline_locked(fdl_tree *tree)
{
    for (fdl_stage *stage = fdl_tree_root(tree); stage; stage = fdl_stage_awaited_input(stage)) {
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
    ask_for_epoch_locked(tree);
    if (tree->working && work_inline_locked(tree))
        return;
    fdl_tree_check_stuck_locked(tree);
    if (tree->stopped)
        return;
    const int64_t start = fdl_now();
    if (start >= deadline)
        return;
    fdl_tree_wait_locked(tree, &tree->deliverable, deadline);
    fdl_trace_wait(tree->settings.trace, start, fdl_now());
}

static fdl_status next_locked(fdl_tree *tree, fdl_delivery *self, fdl_error *error)
{
    for (bool late = false; !tree->stopped && !tree->delivered.epoch_ended;) {
        fdl_chunk *chunk = fdl_connector_peek(&fdl_tree_root(tree)->output);
        if (chunk && !tree->uploads.busy && !self->upload_is_late) {
            if (take_locked(tree, chunk, self))
                return FDL_OK;
        } else if (late || self->upload_is_late) {
            return fdl_fail(error, FDL_TIMEOUT, "no batch came in time");
        } else {
            wait_locked(tree, self->deadline);
            late = fdl_now() >= self->deadline;
        }
    }
    if (tree->delivered.epoch_ended) {
        tree->delivered.epoch_ended = false;
        return fdl_fail(error, FDL_END_OF_EPOCH, "an epoch has ended");
    }
    fdl_tree_end_hooks_locked(tree);
    return fdl_fail(error, tree->status, "%s", tree->error.message);
}

/* The trainer's span is the time from taking a batch to asking for the next. A batch on a device
 * may arrive before its kernels have run. The time in fdl_batch_wait() is left out of the span. */
static void enter_locked(fdl_tree *tree)
{
    fdl_tree_recall_loan_locked(tree);
    if (tree->trainer.waiting++ > 0)
        return;
    const int64_t now = fdl_tree_clock_locked(tree),
                  steps = tree->delivered.steps - tree->trainer.steps;
    if (steps > 0) {
        const int64_t collected = fdl_batch_collect_device_wait(tree->batch_shared),
                      device_wait = FDL_MIN(collected, now - tree->trainer.since);
        tree->trainer.waited += device_wait;
        if (tree->trainer.steps == 0)
            tree->trainer.first_wait += device_wait;
        else
            tree->trainer.device_wait += device_wait;
        const double away = fdl_seconds(now - tree->trainer.since - device_wait);
        const fdl_activity span = fdl_span((double)steps, away, 0, away);
        fdl_activity_add(&tree->trainer.stats.recent, &span);
        tree->trainer.step_time = (now - tree->trainer.since) / steps;
    }
    tree->trainer.steps = tree->delivered.steps;
    tree->trainer.since = now;
    if (!tree->started) {
        tree->started = true;
        tree->trainer.started_at = now;
        tree->trainer.step_time = INT64_MAX;
        start_locked(tree);
    }
}

static void leave_locked(fdl_tree *tree)
{
    if (--tree->trainer.waiting > 0)
        return;
    const int64_t now = fdl_tree_clock_locked(tree);
    tree->trainer.waited += now - tree->trainer.since;
    if (tree->trainer.steps == 0)
        tree->trainer.first_wait = tree->trainer.waited;
    tree->trainer.since = now;
}

/* The caller never got the step that it took, so a saved state must not lie beyond that step. */
static fdl_status fail_step(fdl_tree *tree, fdl_delivery *self, fdl_error *error)
{
    pthread_mutex_lock(&tree->lock);
    fdl_tree_recall_loan_locked(tree);
    fdl_tree_stop_for_memory_locked(tree);
    if (tree->delivered.steps == self->steps) {
        const fdl_resume_point lost = tree->delivered.last;
        tree->delivered.last = self->previous;
        self->previous = lost;
    }
    fdl_tree_unlock(tree);
    return fdl_fail_memory(error);
}

static fdl_status take_next(fdl_tree *tree, double seconds, fdl_delivery *self, fdl_error *error)
{
    if (self->batch && fdl_tree_take_lent(tree, self))
        return FDL_OK;
    self->deadline = fdl_deadline_after(seconds);
    pthread_mutex_lock(&tree->lock);
    enter_locked(tree);
    const fdl_status status = next_locked(tree, self, error);
    leave_locked(tree);
    if (status == FDL_OK)
        fdl_tree_lend_locked(tree);
    fdl_tree_unlock(tree);
    return status;
}

fdl_status fdl_tree_next(fdl_tree *tree, double seconds, fdl_batch **batch, fdl_error *error)
{
    fdl_delivery self = {fdl_batch_new(tree->batch_shared, tree->pool)};
    fdl_status status = take_next(tree, seconds, &self, error);
    if (status == FDL_OK && !fdl_batch_finish(self.batch, tree->pool))
        status = fail_step(tree, &self, error);
    fdl_progress_drop(&self.previous.progress);
    if (status == FDL_OK)
        *batch = self.batch;
    else
        fdl_batch_release(self.batch);
    return status;
}
