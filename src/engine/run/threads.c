/* Starting, running and joining worker threads. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/thread.h"
#include "engine/run/stage.h"

typedef struct fdl_thread {
    struct fdl_thread *next;
    pthread_t id;
    fdl_stage *stage;
    fdl_worker *worker;
    atomic_bool finished; /* the thread is done with the tree's lock, so a holder may join it */
} fdl_thread;

static void *run_worker(void *argument)
{
    fdl_thread *thread = argument;
    fdl_stage *stage = thread->stage;
    fdl_tree *tree = stage->tree;

    char name[32];
    snprintf(name, sizeof name, "feedline/%d", (int)(stage - tree->stages));
    pthread_setname_np(pthread_self(), name);

    pthread_mutex_lock(&tree->lock);
    while (!tree->stopped && stage->threads <= stage->workers) {
        if (fdl_stage_work_locked(stage, thread->worker) ||
            fdl_stage_trim_scratch_locked(stage, thread->worker))
            continue;
        stage->idle++;
        pthread_cond_wait(&stage->wake, &tree->lock);
        stage->idle--;
    }
    if (tree->stopped)
        fdl_stage_drain_locked(stage, thread->worker);
    stage->threads--;
    fdl_tree_wake_locked(tree); /* this thread may have been woken to do work */
    pthread_mutex_unlock(&tree->lock);

    fdl_worker_free(thread->worker);
    thread->finished = true;
    return NULL;
}

/* The lock is released meanwhile, since a thousand threads take a while to start. */
static fdl_status start_thread_locked(fdl_stage *stage, fdl_error *error)
{
    fdl_tree *tree = stage->tree;
    fdl_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return fdl_fail_memory(error);
    const int number = ++stage->threads;
    pthread_mutex_unlock(&tree->lock);
    *thread = (fdl_thread){.stage = stage};
    thread->worker = fdl_stage_new_worker(stage);
    const int result = thread->worker ? fdl_thread_create(&thread->id, run_worker, thread) : ENOMEM;
    pthread_mutex_lock(&tree->lock);
    if (result != 0) {
        stage->threads--;
        fdl_worker_free(thread->worker);
        free(thread);
        return fdl_fail(error, FDL_ERROR_SYSTEM, "cannot start worker %d of %d: %s", number,
                        stage->workers, strerror(result));
    }
    thread->next = tree->threads;
    tree->threads = thread;
    return FDL_OK;
}

static void join_threads(fdl_tree *tree, bool only_finished)
{
    for (fdl_thread **link = &tree->threads; *link;) {
        fdl_thread *thread = *link;
        if (only_finished && !thread->finished) {
            link = &thread->next;
            continue;
        }
        pthread_join(thread->id, NULL);
        *link = thread->next;
        free(thread);
    }
}

fdl_status fdl_stage_start_workers_locked(fdl_stage *stage, fdl_error *error)
{
    join_threads(stage->tree, true);
    if (stage->threads > stage->workers)
        pthread_cond_broadcast(&stage->wake);
    while (stage->threads < stage->workers && !stage->tree->stopped)
        FDL_TRY(start_thread_locked(stage, error));
    return FDL_OK;
}

void fdl_tree_join(fdl_tree *tree)
{
    join_threads(tree, false);
}
