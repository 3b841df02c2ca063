/* The state that the files behind tree.h share. Unless a field says otherwise, the tree's lock
 * guards it, and a function named `_locked` needs that lock. */
#ifndef FDL_ENGINE_STAGE_H
#define FDL_ENGINE_STAGE_H

#include <pthread.h>

#include "engine/bad_samples.h"
#include "engine/connector.h"
#include "engine/tree.h"
#include "engine/worker.h"

typedef struct fdl_stage {
    /* These never change. */
    fdl_tree *tree;
    const fdl_stage_plan *plan;
    struct fdl_stage *input; /* NULL for the source's stage */

    fdl_connector output;
    fdl_chunk *open_batch; /* the tail of `output`, while it has rows left to claim */
    int64_t batches;       /* begun in this pass */
    int own_claims;        /* under way, each with a chunk to itself */
    int64_t shared_rows;   /* under way, in batches that claims share */
    int64_t claim_size;    /* in samples */
    size_t chunk_bytes;    /* of the last one filled */
    double sample_bytes;

    int workers; /* wanted; 0 when inline */
    int threads; /* running, and not leaving */
    int idle;    /* of those, waiting on `wake` */
    pthread_cond_t wake;
    fdl_worker *inline_worker; /* NULL unless inline, and while a caller is using it */

    int64_t busy_time, cpu_time;
} fdl_stage;

typedef struct fdl_operator_totals {
    int64_t samples;
    double time;
} fdl_operator_totals;

struct fdl_tree {
    /* These never change. */
    const fdl_plan *plan;
    fdl_tree_settings settings;
    fdl_stage *stages;
    fdl_pool *pool;
    void *column_names; /* for batches */

    pthread_mutex_t lock;
    pthread_cond_t deliverable;
    struct fdl_thread *threads;
    bool started;

    atomic_bool stopped; /* set under the lock, and read without it between samples */
    fdl_status status;   /* why it stopped */
    fdl_error error;

    struct {
        fdl_pass *pass; /* NULL between passes */
        int64_t passes; /* begun */
        int64_t position;
        bool exhausted;
    } tickets;

    size_t bytes, peak_bytes;    /* in chunks */
    fdl_operator_totals *totals; /* by operator id */

    struct {
        int64_t step; /* in this epoch */
        int64_t steps, samples;
        int64_t wait_time;
        fdl_bad_samples bad;
    } delivered;
};

static inline fdl_stage *fdl_tree_root(const fdl_tree *tree)
{
    return &tree->stages[tree->plan->stage_count - 1];
}

/* schedule.c */

/* Claims a chunk, works on it with the lock released, and fills it. False if none can be claimed.
 */
bool fdl_stage_work_locked(fdl_stage *stage, fdl_worker *worker);

/* Wakes whoever can now go on. */
void fdl_tree_wake_locked(fdl_tree *tree);

/* Frees a chunk that has left its connector and has no readers. */
void fdl_tree_discard_locked(fdl_tree *tree, fdl_chunk *chunk);

/* Ends the run, unless it has ended, and returns where to write why. */
fdl_error *fdl_tree_stop_locked(fdl_tree *tree, fdl_status status);

/* threads.c */

/* Starts or dismisses threads until the stage has its `workers`. */
fdl_status fdl_stage_staff_locked(fdl_stage *stage, fdl_error *error);

/* Waits for every thread of a stopped tree. */
void fdl_tree_join(fdl_tree *tree);

#endif
