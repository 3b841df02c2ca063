/* Keeping the workers' scratch memory within the budget.
 *
 * How much a sample needs is known only once its worker is decoding it. So a worker whose arena has
 * to grow waits at that point until memory is free, and the other workers free their arenas when
 * they finish their claims. In each stage, one worker at a time may exceed the budget if it works
 * on the chunk that is due. That chunk is therefore always finished, however large a sample is. */
#include "core/base.h"
#include "engine/run/read_ahead.h"
#include "engine/run/row_group.h"
#include "engine/run/stage.h"

enum {
    SMALL_ARENA = 2 << 20, /* up to this size an arena never waits, and is never freed */
};

/* Scratch memory may take what the waiting chunks leave of the budget. But chunks can fill all of
 * it: a single batch may be that large, and other stages have chunks too. So a stage that makes
 * batches, or that has no chunk ready, may always use half of the budget for scratch memory. */
static bool fits_budget_locked(const fdl_stage *stage, size_t more)
{
    const fdl_tree *tree = stage->tree;
    const size_t budget = tree->settings.memory;
    const bool gets_half = stage->plan->batcher || stage->output.filled == 0;
    const size_t in_chunks = gets_half ? FDL_MIN(tree->bytes, budget / 2) : tree->bytes;
    const size_t scratch = fdl_tree_budgeted_scratch(tree, tree->scratch.bytes + more);
    return scratch == 0 || scratch + in_chunks <= budget;
}

/* A remainder that is due needs a free worker, so one must be let through if all are waiting. */
static bool may_exceed_locked(fdl_stage *stage, const fdl_worker *worker)
{
    const fdl_chunk *due = stage->output.head;
    if (!stage->over_budget &&
        (due == worker->filling || (due->remainder.count > 0 && stage->idle == 0)))
        stage->over_budget = worker;
    return stage->over_budget == worker;
}

/* The user's code must not wait here. It may hold a lock, such as Python's, that the worker on
 * the due chunk needs. */
static bool may_wait(const fdl_operator *op)
{
    return !fdl_operator_is_users(op) && !(op->flags & FDL_WAITS);
}

/* False if the run stopped meanwhile. */
static bool wait_for_memory_locked(fdl_stage *stage, fdl_worker *worker, size_t more)
{
    fdl_tree *tree = stage->tree;
    if (fits_budget_locked(stage, more) || may_exceed_locked(stage, worker))
        return true;
    const int64_t start = fdl_now();
    tree->scratch.waiting++;
    for (int i = 0; i < tree->plan->stage_count; i++)
        pthread_cond_broadcast(&tree->stages[i].wake); /* idle workers free their arenas */
    while (!tree->stopped && !fits_budget_locked(stage, more) && !may_exceed_locked(stage, worker))
        fdl_tree_wait_locked(tree, &tree->scratch.freed, FDL_NO_DEADLINE);
    tree->scratch.waiting--;
    worker->waited_for_scratch += fdl_now() - start;
    return !tree->stopped;
}

static bool resize(void *context, size_t from, size_t to, bool needed)
{
    fdl_worker *worker = context;
    fdl_stage *stage = worker->owner;
    fdl_tree *tree = stage->tree;
    pthread_mutex_lock(&tree->lock);
    const bool is_limited = to > from && to > SMALL_ARENA;
    bool granted = true;
    if (is_limited && !needed)
        granted = tree->scratch.waiting == 0 && fits_budget_locked(stage, to - from);
    else if (is_limited && may_wait(worker->sample.op))
        granted = wait_for_memory_locked(stage, worker, to - from);
    if (granted)
        tree->scratch.bytes += to - from;
    fdl_tree_update_peak_locked(tree);
    if (to < from && !tree->stopped)
        fdl_tree_wake_locked(tree);
    fdl_tree_unlock(tree);
    return granted;
}

fdl_worker *fdl_stage_new_worker(fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    fdl_worker *worker = fdl_worker_new(tree->plan, stage->plan, tree->pool, &tree->stopped);
    if (!worker || !fdl_row_group_init(worker)) {
        fdl_worker_free(worker);
        return NULL;
    }
    worker->owner = stage;
    worker->reads_ahead = fdl_stage_reads_ahead(tree->plan, stage->plan);
    worker->sample.scratch.budget = worker->group.arena.budget = (fdl_arena_budget){resize, worker};
    return worker;
}

bool fdl_stage_trim_scratch_locked(fdl_stage *stage, fdl_worker *worker)
{
    fdl_tree *tree = stage->tree;
    if (stage->over_budget == worker)
        stage->over_budget = NULL;
    if (worker->sample.scratch.capacity <= SMALL_ARENA ||
        (tree->scratch.waiting == 0 &&
         fdl_tree_budgeted_scratch(tree, tree->scratch.bytes) <= tree->settings.memory))
        return false;
    fdl_tree_unlock(tree);
    fdl_arena_free(&worker->sample.scratch);
    pthread_mutex_lock(&tree->lock);
    return true;
}
