/* The state that the files behind tree.h share. Unless a field says otherwise, the tree's lock
 * guards it, and a function named `_locked` needs that lock. */
#ifndef FDL_ENGINE_RUN_STAGE_H
#define FDL_ENGINE_RUN_STAGE_H

#include <pthread.h>

#include "core/clock.h"
#include "engine/run/batch.h"
#include "engine/run/connector.h"
#include "engine/run/executor.h"
#include "engine/run/sequence.h"
#include "engine/run/settings.h"
#include "engine/state/data.h"
#include "engine/stats/bad_samples.h"

/* The nanoseconds that a claim should take: long enough to make locking and waking negligible. */
#define FDL_CLAIM_TIME 500000

/* Activity, divided where the tuner last looked. */
typedef struct fdl_meter {
    fdl_activity earlier, recent;
} fdl_meter;

/* Where a sampler's tickets stand. */
typedef struct fdl_tickets {
    int64_t pass, slot;
    int64_t cut_before;       /* passes below this end at once */
    const fdl_origin *replay; /* what is still to be read again, before all else */
    int64_t replay_count;
} fdl_tickets;

typedef struct fdl_stage {
    /* These never change. */
    fdl_tree *tree;
    const fdl_stage_plan *plan;
    const fdl_executor *executor;
    fdl_sequence *sequence; /* NULL unless it has a sequencer */
    size_t fixed_bytes;     /* the least that a sample takes */
    int64_t claim_limit;

    fdl_tickets tickets;     /* if it has no inputs */
    fdl_expansion expansion; /* if it has an expander */
    fdl_connector output;
    fdl_chunk *open_batch;      /* the tail of `output`, while it has rows left to claim */
    bool allocating_open_batch; /* its first claim is doing so, and other claims must wait */
    fdl_chunk *spare_chunks;    /* a list, so that a claim need not allocate under the lock */
    fdl_job *in_flight;         /* a list of pooled buffers, the oldest first */
    int64_t batches;            /* begun in this pass */
    int own_claims;             /* under way, each with a chunk to itself */
    int64_t shared_rows;        /* under way, in batches that claims share */
    int remainders;             /* chunks of `output` that wait for a worker */
    int64_t claim_size;         /* in samples */
    size_t chunk_bytes;         /* of the last one filled */
    double sample_bytes, sample_time;
    int64_t empty_samples; /* samples in a row that came to nothing */

    int workers; /* wanted; 0 when inline */
    int threads; /* running, and not leaving */
    int idle;    /* of those, waiting on `wake` */
    pthread_cond_t wake;
    const fdl_worker *over_budget; /* the one whose scratch memory may exceed the budget */
    fdl_worker *inline_worker;     /* NULL unless inline, and while a caller is using it */

    bool has_hooks; /* its chunks are held for hooks; this is settled once the tree has started */
    bool calling_hooks; /* a worker is calling them */
    fdl_meter meter;
} fdl_stage;

typedef struct fdl_operator_totals {
    int64_t samples;
    double time; /* in seconds */
} fdl_operator_totals;

struct fdl_tree {
    /* These never change. */
    fdl_plan *plan;
    fdl_tree_settings settings;
    fdl_stage *stages;
    fdl_pool *pool;
    void *column_names;        /* for batches */
    fdl_origin *replay;        /* all that a restored state held */
    fdl_state_data state_data; /* it has its own lock */

    pthread_mutex_t lock;
    pthread_cond_t deliverable;
    struct fdl_thread *threads;
    bool started, working; /* in between, the `begin` hooks run */

    atomic_bool stopped; /* set under the lock, and read without it between samples */
    fdl_status status;   /* why it stopped */
    fdl_error error;

    fdl_chunk *discarded; /* a list, which fdl_tree_unlock() frees */
    size_t bytes;         /* in chunks */
    size_t peak_bytes;    /* of fdl_tree_used_locked() */
    struct {
        size_t bytes; /* in all workers' arenas */
        int waiting;  /* workers, on `room` */
        pthread_cond_t room;
    } scratch;
    fdl_operator_totals *totals; /* by operator id */

    struct {
        fdl_standing last;
        int64_t step;     /* in this epoch */
        bool skipped;     /* a bad sample has come in place of one of its steps */
        bool epoch_ended; /* and the caller, who asked to be told, has not been */
        int64_t steps, samples;
        fdl_bad_samples bad;
    } delivered;

    struct {
        int64_t started_at, stopped_at;
        int waiting;        /* callers inside fdl_tree_next() */
        int64_t since;      /* that last became, or ceased to be, 0 */
        int64_t waited;     /* before then */
        int64_t first_wait; /* of that, for the first batch */
        int64_t steps;      /* that it had taken by its last span */
        fdl_meter meter;
    } trainer;

    struct {
        double seconds, waited;
    } observed; /* by the tuner so far */

    bool held_back; /* the budget has stopped a stage since all stages were last looked at */

    /* The tree's lock does not guard these. The turn is never taken while that is held. */
    struct {
        struct fdl_attachment *_Atomic attached;
        struct fdl_attachment *last; /* of those; it changes only before the run starts */
        pthread_mutex_t turn;
        atomic_int_fast64_t time; /* that those for steps and epochs have taken */
        atomic_int awaiting;
        atomic_bool any_woken;
    } hooks;
};

static inline fdl_stage *fdl_tree_root(const fdl_tree *tree)
{
    return &tree->stages[tree->plan->stage_count - 1];
}

static inline fdl_stage *fdl_stage_input(const fdl_stage *stage, int input)
{
    return &stage->tree->stages[stage->plan->inputs[input]];
}

static inline int fdl_stage_most_workers(const fdl_stage *stage)
{
    return stage->plan->serial ? 1 : FDL_MAX_WORKERS;
}

/* The time, which stands still once the run has stopped. */
static inline int64_t fdl_tree_clock_locked(const fdl_tree *tree)
{
    return tree->stopped ? tree->trainer.stopped_at : fdl_now();
}

/* How much of this many bytes of scratch memory counts against the budget. */
static inline size_t fdl_tree_charge_for_scratch(const fdl_tree *tree, size_t bytes)
{
    return bytes > tree->settings.free_scratch ? bytes - tree->settings.free_scratch : 0;
}

static inline size_t fdl_tree_used_locked(const fdl_tree *tree)
{
    return tree->bytes + fdl_tree_charge_for_scratch(tree, tree->scratch.bytes);
}

static inline void fdl_tree_note_peak_locked(fdl_tree *tree)
{
    if (fdl_tree_used_locked(tree) > tree->peak_bytes)
        tree->peak_bytes = fdl_tree_used_locked(tree);
}

static inline void fdl_stage_trace_locked(const fdl_stage *stage)
{
    fdl_trace_stage(stage->tree->settings.trace, (int)(stage - stage->tree->stages),
                    stage->output.filled, stage->output.capacity, stage->workers);
}

/* The calling thread did this work for the stage, from `start` on. It needs no lock. */
static inline void fdl_stage_trace_work(const fdl_stage *stage, int64_t start,
                                        const fdl_activity *work)
{
    fdl_trace_claim(stage->tree->settings.trace, (int)(stage - stage->tree->stages), start,
                    start + (int64_t)(work->busy * FDL_SECOND), (int64_t)work->samples);
}

/* Whether the stage has begun as many chunks as its executor takes at once. */
static inline bool fdl_stage_executor_is_full_locked(const fdl_stage *stage)
{
    return stage->output.length - stage->output.filled >= stage->executor->max_chunks;
}

/* The oldest job in flight that no worker has taken; NULL if there is none. */
static inline fdl_job *fdl_stage_free_job_locked(const fdl_stage *stage)
{
    fdl_job *job = stage->in_flight;
    while (job && job->taken)
        job = job->next;
    return job;
}

/* Takes the chunk that is due out of a stage's connector. */
static inline fdl_chunk *fdl_stage_pop_locked(fdl_stage *stage)
{
    fdl_chunk *chunk = fdl_connector_pop(&stage->output);
    fdl_stage_trace_locked(stage);
    return chunk;
}

/* supply.c */

/* Whether its input has anything for it. */
bool fdl_stage_has_supply_locked(const fdl_stage *stage);

/* Fills in a zeroed claim. The stage must have a spare chunk. */
void fdl_stage_claim_locked(fdl_stage *stage, fdl_claim *claim);

/* Lets go of the input of a claim that has been worked through. */
void fdl_stage_settle_locked(fdl_stage *stage, const fdl_claim *claim);

/* Allocates a spare chunk if the stage has none, and releases the lock meanwhile. False when out of
 * memory. */
bool fdl_stage_ensure_spare_chunk_locked(fdl_stage *stage);

/* Returns a spare chunk, which has no items and no slot in the connector yet. */
fdl_chunk *fdl_stage_take_spare_chunk_locked(fdl_stage *stage, int64_t pass, int64_t count);

/* If the stage claims rows, counts the memory that the chunk's batches take once they are begun. */
void fdl_stage_count_batches_locked(fdl_stage *stage, fdl_chunk *chunk);

/* remainders.c */

/* Shortens a claim to its first `samples`, which are whole batches if it makes any. The others
 * become a remainder. The stage must have a spare chunk. */
void fdl_stage_split_claim_locked(fdl_stage *stage, fdl_claim *claim, int64_t samples);

/* For a stage that has remainders. Claiming needs a spare chunk. */
fdl_chunk *fdl_stage_first_remainder_locked(const fdl_stage *stage, int *filled_before);
void fdl_stage_claim_remainder_locked(fdl_stage *stage, fdl_claim *claim);

/* For a run that has stopped: these give up the samples that no worker has begun. */
void fdl_stage_abandon_claim(const fdl_stage *stage, const fdl_claim *claim, int64_t done);
void fdl_tree_drop_remainders_locked(fdl_tree *tree);

/* scratch.c */

/* A worker whose scratch memory counts against the budget. NULL when out of memory. Once it has
 * worked, freeing it takes the lock. */
fdl_worker *fdl_stage_new_worker(fdl_stage *stage);

/* For a worker between claims: frees its arena if memory is short, with the lock released. Returns
 * whether it did. */
bool fdl_stage_yield_scratch_locked(fdl_stage *stage, fdl_worker *worker);

/* jobs.c. These release the lock while the executor works. */

/* Completes a job in flight, submits a new job, or both. A worker that can do neither waits briefly
 * for a job in flight. False if the stage has nothing for the worker to do. */
bool fdl_stage_work_locked(fdl_stage *stage, fdl_worker *worker);

/* For a run that has stopped: completes the jobs in flight that no other worker has taken. */
void fdl_stage_drain_locked(fdl_stage *stage, fdl_worker *worker);

/* schedule.c */

bool fdl_stage_can_claim_locked(const fdl_stage *stage);

/* The bytes of results that a claim is planned for. */
size_t fdl_stage_claim_bytes_locked(const fdl_stage *stage);

/* Sizes the next claims by the span of one that has just completed. */
void fdl_stage_resize_claims_locked(fdl_stage *stage, const fdl_activity *span);

/* Wakes whoever can now go on. */
void fdl_tree_wake_locked(fdl_tree *tree);

/* The same, after a change to one stage or its output. */
void fdl_stage_wake_locked(fdl_stage *stage);

/* Says how much of the budget a chunk takes. */
void fdl_tree_count_locked(fdl_tree *tree, fdl_chunk *chunk, size_t bytes);

/* Gives up a chunk that has left its connector and has no readers. */
void fdl_tree_discard_locked(fdl_tree *tree, fdl_chunk *chunk);

/* Releases the lock, and then frees the chunks that were discarded. */
void fdl_tree_unlock(fdl_tree *tree);

/* Ends the run, and returns where to write why; NULL if it had ended already. */
fdl_error *fdl_tree_stop_locked(fdl_tree *tree, fdl_status status);
void fdl_tree_stop_for_memory_locked(fdl_tree *tree);

/* empty_input.c */

/* Stops the run if an endless stage, whose claim made this chunk, can be seen never to give
 * anything. */
void fdl_stage_watch_locked(fdl_stage *stage, fdl_chunk *chunk, int64_t samples);

/* Stops the run if the next step waits for a stage that has nothing more to give. */
void fdl_tree_watch_locked(fdl_tree *tree);

/* The input that a stage which cannot claim is waiting for; NULL if it has none. */
fdl_stage *fdl_stage_awaited_input(const fdl_stage *stage);

/* deliver.c */

/* Lists an item's bad samples, and stops the run if it has failed. */
void fdl_tree_note_faults_locked(fdl_tree *tree, const fdl_item *item);

/* hooks.c. These release the lock while hooks run. */

void fdl_tree_begin_hooks_locked(fdl_tree *tree);
void fdl_stage_call_hooks_locked(fdl_stage *stage);
void fdl_tree_end_hooks_locked(fdl_tree *tree);
void fdl_tree_free_hooks(fdl_tree *tree);

/* threads.c */

/* Starts or dismisses threads until the stage has its `workers`, releasing the lock meanwhile. */
fdl_status fdl_stage_start_workers_locked(fdl_stage *stage, fdl_error *error);

/* Waits for every thread of a stopped tree. */
void fdl_tree_join(fdl_tree *tree);

#endif
