/* The executor that does each job on the worker that submits it. No job is ever in flight. */
#include <limits.h>

#include "engine/run/collate.h"
#include "engine/run/expansion.h"
#include "engine/run/stage.h"
#include "engine/stats/stopwatch.h"

/* Waiting for scratch memory is like waiting to claim: more workers would not shorten it. */
static fdl_activity without_scratch_wait(fdl_activity span, fdl_worker *worker)
{
    const double waited = fmin(fdl_seconds(worker->waited_for_scratch), span.busy - span.cpu);
    worker->waited_for_scratch = 0;
    return fdl_span(span.samples, span.busy - waited, span.cpu, fmax(span.blocked - waited, 0));
}

static void run_samples(fdl_job *job, fdl_worker *worker)
{
    const fdl_stage *stage = job->stage;
    fdl_claim *claim = &job->claim;
    const fdl_stopwatch start = fdl_stopwatch_start();
    const int64_t work_start = fdl_now();
    int64_t done = 0; /* may be less than the claim's count */
    if (stage->sequence) {
        fdl_sequence_run(stage->sequence, worker, claim->to);
        done = claim->count = claim->to->count;
    } else if (stage->plan->expander) {
        done = fdl_expansion_run(claim, worker);
    } else {
        done = fdl_claim_run(claim, worker, start.now + FDL_CLAIM_TIME);
    }
    /* This leaves out the stopwatch's system calls. Under a tracer they take as long as a claim
     * should, and claims would shrink to one sample. */
    const int64_t work_time = FDL_MAX(fdl_now() - work_start - worker->waited_for_scratch, 1);
    job->sample_time = done > 0 ? fdl_seconds(work_time) / (double)done : 0;
    fdl_activity span = fdl_stopwatch_stop(&start, done);
    fdl_stage_trace_work(stage, start.now, &span);
    if (worker->waited_for_scratch > 0 && done > 0)
        span = without_scratch_wait(span, worker);
    fdl_job_commit_samples(job, worker, &span);
}

static bool is_ready(const fdl_job *job, const fdl_worker *worker, int64_t deadline)
{
    return true;
}

static bool collate_batches(fdl_job *job, fdl_worker *worker)
{
    if (!job->chunk || !worker->stage->batcher)
        return true;
    const int64_t start = fdl_now();
    for (int64_t i = 0; i < job->chunk->count; i++) {
        fdl_item *batch = fdl_chunk_item(job->chunk, i);
        if (batch->row_count > 0)
            fdl_collate_finish(batch, worker->plan, worker->stage, worker->sample.pool);
    }
    /* Collating never sleeps, so it is not worth asking the kernel what became of the time. */
    const double time = fdl_seconds(fdl_now() - start);
    fdl_activity_add(&job->activity, &(fdl_activity){.busy = time, .cpu = time});
    return true;
}

const fdl_executor fdl_thread_executor = {
    .useful_workers = FDL_MAX_WORKERS,
    .max_chunks = INT_MAX,
    .submit = run_samples,
    .wait = is_ready,
    .complete = collate_batches,
};
