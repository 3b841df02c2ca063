/* Calling hooks. A thread calls them with the hook lock held, and without the tree's lock.
 *
 * A stage that has hooks holds each filled chunk until the hooks have seen it. The worker that
 * fills the oldest such chunk calls the hooks for that chunk, and for any filled chunks
 * behind it. */
#include <limits.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"

typedef struct fdl_attachment {
    struct fdl_attachment *_Atomic next;
    fdl_hooks hooks;
    int operator_id;
    fdl_hook on_wake;
    atomic_bool woken;
    /* The hook lock guards these. */
    fdl_moment moment;
    bool begun, in_epoch;
} fdl_attachment;

static fdl_status attach_locked(fdl_tree *tree, int id, const fdl_hooks *hooks, fdl_hook on_wake,
                                fdl_error *error)
{
    if (tree->started)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "hooks are added before the first batch is asked for");
    fdl_attachment *added = malloc(sizeof *added);
    if (!added)
        return fdl_fail_memory(error);
    *added = (fdl_attachment){
        .hooks = *hooks, .operator_id = id, .on_wake = on_wake, .moment.operator_id = id};
    added->hooks.step_size = hooks->step_size ? hooks->step_size : 1;
    *(tree->hooks.last ? &tree->hooks.last->next : &tree->hooks.attached) = added;
    tree->hooks.last = added;
    if (hooks->epoch_begin || hooks->step_begin || hooks->step_end || hooks->epoch_end)
        tree->stages[fdl_plan_stage_of(tree->plan, id)].has_hooks = true;
    return FDL_OK;
}

fdl_status fdl_tree_attach(fdl_tree *tree, int operator_id, const fdl_hooks *hooks,
                           fdl_hook on_wake, fdl_error *error)
{
    pthread_mutex_lock(&tree->lock);
    const fdl_status status = attach_locked(tree, operator_id, hooks, on_wake, error);
    fdl_tree_unlock(tree);
    return status;
}

static void call(fdl_tree *tree, const fdl_attachment *attached, fdl_hook hook)
{
    fdl_error error;
    error.message[0] = '\0';
    fdl_status status = hook ? hook(attached->hooks.context, &attached->moment, &error) : FDL_OK;
    if (status == FDL_OK)
        return;
    status = status < FDL_CANCELLED ? FDL_ERROR_USAGE : status;
    pthread_mutex_lock(&tree->lock);
    const bool had_ended_well = tree->stopped && tree->status == FDL_END;
    fdl_error *cause = had_ended_well ? &tree->error : fdl_tree_stop_locked(tree, status);
    tree->status = had_ended_well ? status : tree->status;
    fdl_error_set(cause, "%s", error.message[0] ? error.message : "a hook failed with no message");
    fdl_operator_blame(&tree->plan->run.operators[attached->operator_id], status, cause);
    fdl_tree_unlock(tree);
}

static void call_woken_once(fdl_tree *tree)
{
    if (!atomic_exchange(&tree->hooks.any_woken, false))
        return;
    for (fdl_attachment *attached = tree->hooks.attached; attached; attached = attached->next) {
        if (atomic_exchange(&attached->woken, false) && !tree->stopped)
            call(tree, attached, attached->on_wake);
    }
}

/* A thread may leave if another holds the hook lock or waits for it, because every holder calls
 * this function after releasing the lock. */
static void call_woken(fdl_tree *tree)
{
    while (tree->hooks.any_woken && tree->hooks.waiting == 0 &&
           pthread_mutex_trylock(&tree->hooks.lock) == 0) {
        call_woken_once(tree);
        pthread_mutex_unlock(&tree->hooks.lock);
    }
}

void fdl_tree_wake_hooks(fdl_tree *tree, int operator_id)
{
    for (fdl_attachment *attached = tree->hooks.attached; attached; attached = attached->next) {
        if (attached->operator_id == operator_id && attached->on_wake)
            attached->woken = true;
    }
    tree->hooks.any_woken = true;
    call_woken(tree);
}

static void switch_to_hook_lock_locked(fdl_tree *tree)
{
    fdl_tree_unlock(tree);
    tree->hooks.waiting++;
    pthread_mutex_lock(&tree->hooks.lock);
    tree->hooks.waiting--;
}

static void switch_to_tree_lock(fdl_tree *tree)
{
    pthread_mutex_unlock(&tree->hooks.lock);
    call_woken(tree);
    pthread_mutex_lock(&tree->lock);
}

static void call_for_steps(fdl_tree *tree, fdl_attachment *attached, const fdl_chunk *chunk,
                           int64_t steps)
{
    const fdl_hooks *hooks = &attached->hooks;
    fdl_moment *now = &attached->moment;
    if (!attached->in_epoch && chunk->count == 0 && steps == 0)
        return; /* such as the end of the epoch that a state was saved in */
    if (!attached->in_epoch && !tree->stopped) {
        *now = (fdl_moment){now->operator_id, chunk->pass, 0, now->total_step};
        attached->in_epoch = true;
        call(tree, attached, hooks->epoch_begin);
    }
    const bool has_step_hooks = hooks->step_begin || hooks->step_end;
    while (steps > 0 && !tree->stopped) {
        const int64_t past = now->step % hooks->step_size;
        if (past == 0)
            call(tree, attached, hooks->step_begin);
        if (past == 0 && !tree->stopped)
            call(tree, attached, hooks->step_end);
        const int64_t stride = has_step_hooks ? FDL_MIN(steps, hooks->step_size - past) : steps;
        now->step += stride;
        now->total_step += stride;
        steps -= stride;
    }
    if (chunk->ending == FDL_ENDS_PASS && !tree->stopped) {
        attached->in_epoch = false;
        call(tree, attached, hooks->epoch_end);
    }
}

static int64_t count_live(fdl_chunk *chunk)
{
    int64_t live = 0;
    for (int64_t i = 0; i < chunk->count; i++)
        live += fdl_chunk_item(chunk, i)->outcome == FDL_LIVE;
    return live;
}

/* The lowest operator id, from `from` on, that has hooks other than `on_wake`. INT_MAX if there
 * is none. */
static int next_hooked_operator(const fdl_tree *tree, int from)
{
    int next = INT_MAX;
    for (fdl_attachment *attached = tree->hooks.attached; attached; attached = attached->next) {
        if (attached->operator_id >= from && !attached->on_wake)
            next = FDL_MIN(next, attached->operator_id);
    }
    return next;
}

static void call_for_chunk(fdl_tree *tree, fdl_chunk *chunk)
{
    const fdl_stage_plan *stage = chunk->stage;
    for (int id = next_hooked_operator(tree, stage->first_operator); id < stage->end_operator;
         id = next_hooked_operator(tree, id + 1)) {
        const bool is_last = id == stage->end_operator - 1;
        for (fdl_attachment *attached = tree->hooks.attached; attached; attached = attached->next) {
            if (attached->operator_id == id && !attached->on_wake)
                call_for_steps(tree, attached, chunk,
                               is_last && (stage->batcher || stage->sequencer || stage->expander)
                                   ? count_live(chunk)
                                   : chunk->output_counts[id - stage->first_operator]);
        }
    }
}

static fdl_chunk *find_held_chunk_locked(const fdl_stage *stage)
{
    fdl_chunk *chunk = stage->output.head;
    while (chunk && chunk->filled && !chunk->awaits_hooks)
        chunk = chunk->next;
    return chunk && chunk->filled ? chunk : NULL;
}

void fdl_stage_call_hooks_locked(fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    if (stage->calling_hooks)
        return;
    stage->calling_hooks = true;
    for (fdl_chunk *chunk = NULL; !tree->stopped && (chunk = find_held_chunk_locked(stage));) {
        switch_to_hook_lock_locked(tree);
        const int64_t start = fdl_now();
        call_for_chunk(tree, chunk);
        tree->hooks.time += fdl_now() - start;
        call_woken_once(tree);
        pthread_mutex_unlock(&tree->hooks.lock);
        pthread_mutex_lock(&tree->lock);
        chunk->awaits_hooks = false;
        fdl_tree_wake_locked(tree);
    }
    stage->calling_hooks = false;
    if (tree->hooks.any_woken) {
        fdl_tree_unlock(tree);
        call_woken(tree);
        pthread_mutex_lock(&tree->lock);
    }
}

void fdl_tree_begin_hooks_locked(fdl_tree *tree)
{
    const int64_t epoch = tree->delivered.last.progress.pass;
    switch_to_hook_lock_locked(tree);
    for (fdl_attachment *attached = tree->hooks.attached; attached && !tree->stopped;
         attached = attached->next) {
        attached->begun = true;
        attached->moment.epoch = epoch;
        call(tree, attached, attached->hooks.begin);
    }
    switch_to_tree_lock(tree);
}

void fdl_tree_end_hooks_locked(fdl_tree *tree)
{
    switch_to_hook_lock_locked(tree);
    for (fdl_attachment *attached = tree->hooks.attached; attached; attached = attached->next) {
        if (attached->begun)
            call(tree, attached, attached->hooks.end);
        attached->begun = false;
    }
    switch_to_tree_lock(tree);
}

void fdl_tree_free_hooks(fdl_tree *tree)
{
    for (fdl_attachment *attached = tree->hooks.attached, *next = NULL; attached; attached = next) {
        next = attached->next;
        free(attached);
    }
}
