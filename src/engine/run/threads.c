/* Starting, running and joining worker threads.
 *
 * By default a stage may have a worker for each core. Most stages need far fewer, so such a stage
 * starts with one thread, and gets another whenever it is behind and all of its threads are busy.
 */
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
        fdl_tree_wait_locked(tree, &stage->wake, FDL_NO_DEADLINE);
        stage->idle--;
    }
    if (tree->stopped)
        fdl_stage_drain_locked(stage, thread->worker);
    stage->threads--;
    fdl_tree_wake_locked(tree); /* this thread may have been woken to do work */
    fdl_tree_unlock(tree);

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
    fdl_tree_unlock(tree);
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

static void join_thread(fdl_thread *thread)
{
    pthread_join(thread->id, NULL);
    free(thread);
}

static void join_finished_locked(fdl_tree *tree)
{
    for (fdl_thread **link = &tree->threads; *link;) {
        fdl_thread *thread = *link;
        if (thread->finished) {
            *link = thread->next;
            join_thread(thread);
        } else {
            link = &thread->next;
        }
    }
}

fdl_status fdl_stage_start_workers_locked(fdl_stage *stage, fdl_error *error)
{
    join_finished_locked(stage->tree);
    if (stage->threads > stage->workers)
        pthread_cond_broadcast(&stage->wake);
    while (stage->threads < (stage->on_demand ? 1 : stage->workers) && !stage->tree->stopped)
        FDL_TRY(start_thread_locked(stage, error));
    return FDL_OK;
}

/* A stage whose operators may block always keeps one thread free. Otherwise it could fall behind
 * while all of its threads are blocked, and none could start another. A stage can run with the
 * threads that it has, so a failure only ends its growth. */
void fdl_stage_add_worker_locked(fdl_stage *stage)
{
    if (!stage->on_demand || stage->threads >= stage->workers || stage->idle > 0 ||
        !(stage->plan->waits || fdl_stage_is_behind_locked(stage)))
        return;
    fdl_error error;
    if (start_thread_locked(stage, &error) != FDL_OK) {
        stage->workers = FDL_MIN(stage->workers, stage->threads);
        fdl_tree_unlock(stage->tree);
        fdl_log(stage->tree->plan->run.log, FDL_LOG_WARNING, "stage %d: %s",
                (int)(stage - stage->tree->stages), error.message);
        pthread_mutex_lock(&stage->tree->lock);
    }
}

/* A worker lists the thread that it starts before it ends. So no thread is left once the list has
 * stayed empty after a join. */
void fdl_tree_join(fdl_tree *tree)
{
    for (;;) {
        pthread_mutex_lock(&tree->lock);
        fdl_thread *thread = tree->threads;
        tree->threads = thread ? thread->next : NULL;
        fdl_tree_unlock(tree);
        if (!thread)
            return;
        join_thread(thread);
    }
}
