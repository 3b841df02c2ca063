/* Waking threads, and releasing the tree's lock.
 *
 * Waking a thread is a system call, and the thread at once wants the lock. So the holder of the
 * lock only notes whom to wake, and does it after it has released the lock. It frees chunks then
 * too. */
#include "engine/run/stage.h"

static void send_wakeups(fdl_tree *tree, const fdl_wakeups *wakeups)
{
    if (wakeups->callers)
        pthread_cond_broadcast(&tree->deliverable);
    for (int i = 0; i < wakeups->stage_count; i++)
        pthread_cond_signal(&wakeups->stages[i]->wake);
}

static void send_wakeups_locked(fdl_tree *tree)
{
    send_wakeups(tree, &tree->wakeups);
    tree->wakeups = (fdl_wakeups){0};
}

/* Waking one worker is enough, since each worker wakes the next after it has claimed. */
static void wake_worker_locked(fdl_stage *stage)
{
    fdl_wakeups *wakeups = &stage->tree->wakeups;
    if (stage->idle == 0 ||
        !(fdl_stage_available_job_locked(stage) || fdl_stage_can_claim_locked(stage)))
        return;
    for (int i = 0; i < wakeups->stage_count; i++) {
        if (wakeups->stages[i] == stage)
            return;
    }
    if (wakeups->stage_count == FDL_LENGTH(wakeups->stages))
        send_wakeups_locked(stage->tree);
    wakeups->stages[wakeups->stage_count++] = stage;
}

static void wake_others_locked(fdl_tree *tree)
{
    if (tree->scratch.waiting > 0)
        pthread_cond_broadcast(&tree->scratch.freed);
    if (tree->trainer.waiting > 0 && fdl_connector_peek(&fdl_tree_root(tree)->output))
        tree->wakeups.callers = true;
}

void fdl_tree_wake_locked(fdl_tree *tree)
{
    tree->blocked_by_budget = false;
    for (int i = 0; i < tree->plan->stage_count; i++)
        wake_worker_locked(&tree->stages[i]);
    wake_others_locked(tree);
}

/* A stage's work can unblock only its neighbours, and stages that wait for memory. */
void fdl_stage_wake_locked(fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    if (tree->plan->stage_count <= FDL_MAX_FEW_STAGES || tree->blocked_by_budget) {
        fdl_tree_wake_locked(tree);
        return;
    }
    for (int i = 0; i < stage->plan->input_count; i++)
        wake_worker_locked(fdl_stage_input(stage, i));
    wake_worker_locked(stage);
    wake_worker_locked(&tree->stages[stage->plan->consumer]);
    wake_others_locked(tree);
}

void fdl_tree_discard_locked(fdl_tree *tree, fdl_chunk *chunk)
{
    fdl_tree_set_chunk_bytes_locked(tree, chunk, 0);
    fdl_chunk_push(&tree->discarded, chunk);
}

void fdl_tree_unlock(fdl_tree *tree)
{
    fdl_chunk *discarded = tree->discarded;
    const fdl_wakeups wakeups = tree->wakeups;
    tree->discarded = NULL;
    tree->wakeups = (fdl_wakeups){0};
    pthread_mutex_unlock(&tree->lock);
    send_wakeups(tree, &wakeups);
    fdl_chunk_free_list(discarded);
}

void fdl_tree_wait_locked(fdl_tree *tree, pthread_cond_t *condition, int64_t deadline)
{
    send_wakeups_locked(tree);
    const struct timespec until = fdl_timespec(deadline);
    if (deadline == FDL_NO_DEADLINE)
        pthread_cond_wait(condition, &tree->lock);
    else
        pthread_cond_timedwait(condition, &tree->lock, &until);
}
