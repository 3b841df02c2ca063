/* The state that the files behind tree.h share. Unless a field says otherwise, the tree's lock
 * guards it, and a function named `_locked` needs that lock. */
#ifndef FDL_ENGINE_RUN_STAGE_H
#define FDL_ENGINE_RUN_STAGE_H

#include <pthread.h>

#include "core/clock.h"
#include "device/cuda/upload.h"
#include "engine/run/connector.h"
#include "engine/run/delivered_batch.h"
#include "engine/run/executor.h"
#include "engine/run/sequence.h"
#include "engine/run/settings.h"
#include "engine/state/data.h"
#include "engine/stats/bad_samples.h"

/* The nanoseconds that a claim should take: long enough to make locking and waking negligible. */
#define FDL_CLAIM_TIME 500000

#define FDL_MAX_FEW_STAGES 64 /* more come only from a join of many streams */

/* Activity before and after the tuner last observed it. */
typedef struct fdl_activity_totals {
    fdl_activity earlier, recent;
} fdl_activity_totals;

/* The next tickets of a sampler. */
typedef struct fdl_tickets {
    int64_t pass, slot;
    int64_t cut_before;       /* passes below this end at once */
    const fdl_origin *replay; /* samples to read again after a resume; they come first */
    int64_t replay_count;
} fdl_tickets;

typedef struct fdl_stage {
    /* These never change. */
    fdl_tree *tree;
    const fdl_stage_plan *plan;
    const fdl_executor *executor;
    fdl_sequence *sequence; /* NULL unless the stage has a sequencer */
    size_t fixed_bytes;     /* the minimum size of a sample */
    int64_t claim_limit;
    bool prefers_whole_batches; /* as claims, even if they take a few times as long as usual */

    fdl_tickets tickets;     /* for a stage without inputs */
    fdl_expansion expansion; /* for a stage with an expander */
    fdl_connector output;
    bool has_default_connector; /* nobody has chosen its capacity */
    bool was_full;              /* `output` has been full since it last had cause to grow */
    fdl_chunk *open_batch;      /* the tail of `output`, while it has rows left to claim */
    bool allocating_open_batch; /* other claims must wait until its first has done so */
    fdl_chunk *spare_chunks;    /* a list, so that a claim need not allocate under the lock */
    fdl_job *in_flight;         /* a list of pooled buffers, the oldest first */
    int64_t batches;            /* begun in this pass */
    int own_claims;             /* under way, each with a chunk to itself */
    int64_t shared_rows;        /* under way, in batches that claims share */
    int remainders;             /* chunks of `output` that wait for a worker */
    int64_t claim_size;         /* in samples */
    int64_t min_claim;          /* in samples, for a `min_rows` here or in a later stage; else 0 */
    size_t chunk_bytes;         /* of the last chunk that was filled */
    double sample_bytes, sample_time;
    int64_t empty_samples; /* samples in a row that were all skipped or dropped */

    int workers;    /* wanted; 0 when inline */
    int threads;    /* running, and not leaving */
    int idle;       /* threads that wait on `wake` */
    bool on_demand; /* threads are started only when they are needed; see threads.c */
    pthread_cond_t wake;
    const fdl_worker *over_budget; /* the worker whose scratch memory may exceed the budget */
    fdl_worker *inline_worker;     /* NULL unless inline, and NULL while a caller uses it */

    bool has_hooks;     /* chunks are held for hooks; fixed once the tree has started */
    bool calling_hooks; /* a worker is calling the hooks */
    fdl_activity_totals stats;
} fdl_stage;

typedef struct fdl_operator_totals {
    int64_t samples;
    double time; /* in seconds */
} fdl_operator_totals;

/* The threads to wake when the tree's lock is next released. */
typedef struct fdl_wakeups {
    bool callers;
    int stage_count;
    fdl_stage *stages[3]; /* one worker of each */
} fdl_wakeups;

struct fdl_tree {
    /* These never change. */
    fdl_plan *plan;
    fdl_tree_settings settings;
    fdl_stage *stages;
    fdl_pool *pool;
    fdl_batch_shared *batch_shared;
    fdl_origin *replay;        /* the samples that operators held in a restored state */
    fdl_state_data state_data; /* it has its own lock */

    /* Set under the lock, and read without it before every sample. So nothing that changes during
     * a run may share its cache line. */
    _Alignas(FDL_ALIGNMENT) atomic_bool stopped;
    fdl_status status; /* why it stopped */
    fdl_error error;
    pthread_cond_t deliverable;
    struct fdl_thread *threads;
    bool started, working; /* in between, the `begin` hooks run */

    _Alignas(FDL_ALIGNMENT) pthread_mutex_t lock;
    fdl_wakeups wakeups;
    fdl_chunk *discarded; /* a list, which fdl_tree_unlock() frees */
    int64_t epoch_limit;  /* no stage begins this epoch or a later one; see deliver.c */
    size_t bytes;         /* in chunks */
    size_t peak_bytes;    /* of fdl_tree_used_locked() */
    struct {
        size_t bytes; /* in all workers' arenas */
        int waiting;  /* workers that wait on `freed` */
        pthread_cond_t freed;
    } scratch;
    fdl_operator_totals *totals; /* by operator id */

    /* See deliver_quick.c. No thread takes the tree's lock while it holds this one. */
    struct {
        _Alignas(FDL_ALIGNMENT) pthread_mutex_t lock;
        fdl_chunk *chunk; /* NULL if there is no loan */
        int64_t end;      /* of the lent items */
    } loan;

    struct {
        fdl_resume_point last;
        int64_t epoch;
        int64_t step;     /* in this epoch */
        bool skipped;     /* a skipped sample has replaced one of this epoch's steps */
        bool epoch_ended; /* the caller has yet to get FDL_END_OF_EPOCH */
        int64_t steps, samples;
        fdl_bad_samples bad;
    } delivered;

    /* Both pointers are NULL unless the run delivers to a GPU. */
    struct {
        fdl_pinned_allocator *pinned;
        fdl_uploader *uploader;
        bool busy; /* a caller uses the uploader without the lock, and no other may take an item */
    } uploads;

    struct {
        _Alignas(FDL_ALIGNMENT) int64_t started_at;
        int64_t stopped_at;
        int64_t step_time;   /* the mean nanoseconds of the last span's steps */
        int waiting;         /* callers inside fdl_tree_next() */
        int64_t since;       /* when `waiting` last became 0, or ceased to be 0 */
        int64_t waited;      /* the total wait before `since` */
        int64_t first_wait;  /* the part of `waited` before the first batch */
        int64_t device_wait; /* the part after that in fdl_batch_wait() */
        int64_t steps;       /* delivered when the last span was recorded */
        fdl_activity_totals stats;
    } trainer;

    struct {
        double seconds, waited;
    } observed; /* the totals that the tuner has seen so far */

    /* The memory budget has blocked a stage since all stages were last woken. */
    bool blocked_by_budget;

    /* The tree's lock does not guard these. No thread takes `hooks.lock` while it holds the
     * tree's. */
    struct {
        struct fdl_attachment *_Atomic attached;
        struct fdl_attachment *last; /* the end of that list; fixed once the run starts */
        pthread_mutex_t lock;
        atomic_int_fast64_t time; /* spent in step and epoch hooks */
        atomic_int waiting;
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

static inline int fdl_stage_useful_workers(const fdl_stage *stage)
{
    return stage->plan->serial ? 1 : stage->executor->useful_workers;
}

/* The current time, or the time at which the run stopped. */
static inline int64_t fdl_tree_clock_locked(const fdl_tree *tree)
{
    return tree->stopped ? tree->trainer.stopped_at : fdl_now();
}

/* How much of this many bytes of scratch memory counts against the budget. */
static inline size_t fdl_tree_budgeted_scratch(const fdl_tree *tree, size_t bytes)
{
    return bytes > tree->settings.free_scratch ? bytes - tree->settings.free_scratch : 0;
}

static inline size_t fdl_tree_used_locked(const fdl_tree *tree)
{
    return tree->bytes + fdl_tree_budgeted_scratch(tree, tree->scratch.bytes);
}

static inline void fdl_tree_update_peak_locked(fdl_tree *tree)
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

/* Whether the next stage has next to nothing to take. One chunk is not enough, because a worker
 * asks this just after it has filled a chunk, which the next stage has had no chance to take. */
static inline bool fdl_stage_is_behind_locked(const fdl_stage *stage)
{
    return stage->output.filled <= 1 || !stage->output.head->filled;
}

/* The oldest job in flight that has no worker; NULL if there is none. */
static inline fdl_job *fdl_stage_available_job_locked(const fdl_stage *stage)
{
    fdl_job *job = stage->in_flight;
    while (job && job->has_worker)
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

/* next_claim.c */

/* Whether the stage's input has anything to claim. */
bool fdl_stage_has_input_locked(const fdl_stage *stage);

/* Fills in a zeroed claim. The stage must have a spare chunk. */
void fdl_stage_claim_locked(fdl_stage *stage, fdl_claim *claim);

/* Releases the input of a claim whose samples are done. */
void fdl_stage_release_input_locked(fdl_stage *stage, const fdl_claim *claim);

/* Allocates a spare chunk if the stage has none, and releases the lock meanwhile. False when out of
 * memory. */
bool fdl_stage_ensure_spare_chunk_locked(fdl_stage *stage);

/* Returns a spare chunk, which has no items and no slot in the connector yet. */
fdl_chunk *fdl_stage_take_spare_chunk_locked(fdl_stage *stage, int64_t pass, int64_t count);

/* A batch takes the memory of its fixed-size columns as soon as it is begun. This counts that
 * memory against the budget. It does nothing unless the stage's claims are rows of batches. */
void fdl_stage_count_batches_locked(fdl_stage *stage, fdl_chunk *chunk);

/* remainders.c */

/* Shortens a claim to its first `samples`, which must be whole batches if the stage makes
 * batches. The other samples become a remainder. The stage must have a spare chunk. */
void fdl_stage_split_claim_locked(fdl_stage *stage, fdl_claim *claim, int64_t samples);

/* For a stage that has remainders. Claiming needs a spare chunk. */
fdl_chunk *fdl_stage_first_remainder_locked(const fdl_stage *stage, int *filled_before);
void fdl_stage_claim_remainder_locked(fdl_stage *stage, fdl_claim *claim);

/* For a run that has stopped: these give up the samples that no worker has begun. */
void fdl_stage_abandon_claim(const fdl_stage *stage, const fdl_claim *claim, int64_t done);
void fdl_tree_drop_remainders_locked(fdl_tree *tree);

/* scratch.c */

/* A worker whose scratch memory counts against the budget. NULL when out of memory. Once the
 * worker has run samples, freeing it takes the tree's lock. */
fdl_worker *fdl_stage_new_worker(fdl_stage *stage);

/* For a worker between claims: frees the worker's arena if memory is short, and releases the
 * lock meanwhile. Returns whether the arena was freed. */
bool fdl_stage_trim_scratch_locked(fdl_stage *stage, fdl_worker *worker);

/* jobs.c. These release the lock while the executor works. */

/* Completes a job in flight, submits a new job, or both. A worker that can do neither waits briefly
 * for a job in flight. False if the stage has nothing for the worker to do. */
bool fdl_stage_work_locked(fdl_stage *stage, fdl_worker *worker);

/* For a run that has stopped: completes the jobs in flight that have no other worker. */
void fdl_stage_drain_locked(fdl_stage *stage, fdl_worker *worker);

/* schedule.c */

bool fdl_stage_can_claim_locked(const fdl_stage *stage);

/* Stops the run if the next step waits for a stage that has nothing more to give. */
void fdl_tree_check_stuck_locked(fdl_tree *tree);

/* The input that a stage is waiting for when it cannot claim. NULL if there is none. */
fdl_stage *fdl_stage_awaited_input(const fdl_stage *stage);

/* The bytes of results that a claim is planned for. */
size_t fdl_stage_claim_bytes_locked(const fdl_stage *stage);

/* Sizes the next claims by the seconds that a sample took in the claim that has just completed. */
void fdl_stage_resize_claims_locked(fdl_stage *stage, double sample_time);

/* Sets the capacity of a default connector, after one of its chunks was filled. */
void fdl_stage_fit_connector_locked(fdl_stage *stage);

/* Sets how much of the memory budget a chunk takes. */
void fdl_tree_set_chunk_bytes_locked(fdl_tree *tree, fdl_chunk *chunk, size_t bytes);

/* Ends the run, and returns the error for the caller to fill in. NULL if the run had already
 * ended. */
fdl_error *fdl_tree_stop_locked(fdl_tree *tree, fdl_status status);
void fdl_tree_stop_for_memory_locked(fdl_tree *tree);

/* wake.c */

/* Wakes the workers and callers that can now continue, as soon as the lock is released. */
void fdl_tree_wake_locked(fdl_tree *tree);

/* The same, after a change to one stage or its output. */
void fdl_stage_wake_locked(fdl_stage *stage);

/* Gives up a chunk that has left its connector and has no readers. */
void fdl_tree_discard_locked(fdl_tree *tree, fdl_chunk *chunk);

/* Only these two may release the lock. The first then frees the chunks that were discarded. */
void fdl_tree_unlock(fdl_tree *tree);
void fdl_tree_wait_locked(fdl_tree *tree, pthread_cond_t *condition, int64_t deadline);

/* empty_input.c */

/* Stops the run if an endless stage has delivered nothing for so long that it never will. The
 * stage has just made `chunk` from `samples` samples. */
void fdl_stage_check_empty_input_locked(fdl_stage *stage, fdl_chunk *chunk, int64_t samples);

/* deliver.c */

/* Adds an item's bad samples to the report, and stops the run if the item has failed. */
void fdl_tree_record_faults_locked(fdl_tree *tree, const fdl_item *item);

/* One call of fdl_tree_next(). What it holds is allocated and freed outside the locks. */
typedef struct fdl_delivery {
    fdl_batch *batch;          /* empty until an item is taken; NULL when out of memory */
    fdl_resume_point previous; /* the resume point before that item */
    int64_t steps;             /* of the whole run, with that item */
    int64_t deadline;
    bool upload_is_late; /* the deadline has passed while the due item was on its way to a GPU */
} fdl_delivery;

/* Makes a live item the delivery's batch. It needs the tree's lock, or that of a loan. */
void fdl_tree_deliver_item(fdl_tree *tree, fdl_item *item, fdl_delivery *delivery);

/* deliver_quick.c */

/* For a caller that has just got a batch: lends the next items, if its steps are quick. */
void fdl_tree_lend_locked(fdl_tree *tree);

/* Ends any loan. There is none again until the tree's lock has been released. */
void fdl_tree_recall_loan_locked(fdl_tree *tree);

/* Takes the next item without the tree's lock. False if that item is not lent. */
bool fdl_tree_take_lent(fdl_tree *tree, fdl_delivery *delivery);

/* deliver_upload.c */

/* Does nothing unless the run delivers to a GPU. */
fdl_status fdl_tree_open_uploads(fdl_tree *tree, fdl_error *error);

/* Moves the columns of the item that is due, which is live, to the GPU. Releases the lock
 * meanwhile. False if the run has stopped, or if the item has not yet arrived after a short wait.
 */
bool fdl_tree_upload_locked(fdl_tree *tree, int64_t deadline);

/* hooks.c. These release the lock while hooks run. */

void fdl_tree_begin_hooks_locked(fdl_tree *tree);
void fdl_stage_call_hooks_locked(fdl_stage *stage);
void fdl_tree_end_hooks_locked(fdl_tree *tree);
void fdl_tree_free_hooks(fdl_tree *tree);

/* threads.c */

/* Starts threads, or tells them to leave, until the stage has its `workers`. A stage with
 * `on_demand` gets only its first. Releases the lock meanwhile. */
fdl_status fdl_stage_start_workers_locked(fdl_stage *stage, fdl_error *error);

/* For a worker that has just claimed: starts one more thread, if the stage needs it. Releases the
 * lock meanwhile. */
void fdl_stage_add_worker_locked(fdl_stage *stage);

/* Waits for every thread of a stopped tree. */
void fdl_tree_join(fdl_tree *tree);

#endif
