/* Executors: where a stage's work is done.
 *
 * There are three parties.
 *
 * - The *scheduler* (schedule.c, jobs.c) decides what is worked on. It claims a stage's next
 *   samples together with their slot in the output connector, and allocates the chunk for the
 *   results. One such claim is a *job*. The scheduler has no thread of its own.
 * - A *worker* is one of the stage's threads, or the caller of an inline tree. Workers run the
 *   scheduler, and so they make every call to an executor.
 * - The stage's *executor* does the work of a job. The thread executor does the work on the worker
 *   itself. The device executor has an OpenCL device make the images of each batch.
 *
 * The scheduler submits a job, and later completes it. A job that is not ready at once is *in
 * flight*. The worker then goes on to other jobs, so one worker can keep a device busy. A worker
 * with nothing else to do waits for a job in flight, a millisecond at a time.
 *
 * The scheduler promises:
 *
 * - It calls an executor without the tree's lock. Several workers may do so at once, but only one
 *   at a time for the same job.
 * - It completes every job that it has submitted, also after the run has stopped. Any of
 *   the stage's workers may do that. Jobs complete in any order, and the connector restores theirs.
 * - A job may move in memory between two calls. Its claim's input stays valid until the samples are
 *   committed, and its chunk until the job is completed.
 *
 * An executor promises:
 *
 * - It gives each claimed sample a result, and then calls fdl_job_commit_samples() once. It may do
 *   that in `submit` or in `complete`. An executor that sent its samples to another process would
 *   send them in `submit`, and receive and commit them in `complete`.
 * - It does not fail. A sample or batch that goes wrong carries the error in its item.
 * - A job in flight holds nothing that another job needs, and gets ready without a worker's help.
 */
#ifndef FDL_ENGINE_RUN_EXECUTOR_H
#define FDL_ENGINE_RUN_EXECUTOR_H

#include "engine/run/claim.h"
#include "engine/stats/activity.h"

typedef struct fdl_job {
    struct fdl_stage *stage;
    fdl_claim claim;
    /* The chunk that this job has to finish, once its samples are committed. Several jobs may fill
     * one batch. The last of them to commit gets the chunk, and the others get NULL. */
    fdl_chunk *chunk;
    /* The executor adds the workers' time here, except what it commits with the samples. */
    fdl_activity activity;
    /* The executor sets the seconds that a sample took, by which later claims are sized. */
    double sample_time;

    void *state; /* the executor's own; it starts as NULL */

    /* These belong to the scheduler. */
    struct fdl_job *next; /* in flight in the same stage */
    int64_t submitted_at;
    bool has_worker; /* a worker is waiting for the job, or completing it */
} fdl_job;

typedef struct fdl_executor {
    int useful_workers; /* a stage gets more than this only if the user asks for them */
    int max_chunks;     /* how many chunks a stage may have begun and not yet filled */

    /* Starts the job, and may do any part of it. */
    void (*submit)(fdl_job *job, fdl_worker *worker);
    /* Sleeps until the job is ready to be completed. Returns false if `deadline` came first. With a
     * deadline in the past, it only looks. */
    bool (*wait)(const fdl_job *job, const fdl_worker *worker, int64_t deadline);
    /* Does the rest of a job that is ready. Afterwards no batch of the job's chunk has rows left to
     * collate. Returns false if it has submitted more work instead. The job then stays in flight.
     */
    bool (*complete)(fdl_job *job, fdl_worker *worker);
} fdl_executor;

extern const fdl_executor fdl_thread_executor, fdl_device_executor;

/* Tells the scheduler that the claim's first `span->samples` have their results, and what that
 * cost. The scheduler offers the other samples again later. Sets the job's `chunk`. */
void fdl_job_commit_samples(fdl_job *job, fdl_worker *worker, const fdl_activity *span);

#endif
