/* The life of a job: it is claimed, allocated, submitted to the stage's executor, and completed.
 * executor.h has the promises. The tree's lock is held only between those steps. */
#include "engine/run/collate.h"
#include "engine/run/expansion.h"
#include "engine/run/stage.h"

enum {
    CLAIM_OVERRUN = 2, /* a claim is cut short when it has made this many times its planned bytes */
    WAIT_TIME = 1000000, /* nanoseconds, after which a waiting worker looks for other work */
};

/* Fills in the counts of operators that do not run on each sample, which pass on what they get.
 * Returns the time that the range's operators took for the timed sample. */
static int64_t complete_counts(fdl_worker *worker, fdl_operator_range range, int64_t samples)
{
    int64_t passed_on = samples - worker->empty_slots, timed_ns = 0;
    for (int id = FDL_MAX(range.first, worker->stage->first_operator); id < range.end; id++) {
        fdl_operator_counts *counts = fdl_worker_counts(worker, id);
        if (!fdl_operator_runs(&worker->plan->run.operators[id]))
            counts->samples = passed_on;
        passed_on = counts->samples - counts->lost;
        timed_ns += counts->timed_ns;
    }
    return timed_ns;
}

/* Adds the worker's counts to the tree's totals. The claim's time is divided among the operators
 * in the proportions of the one sample that was timed. */
static void add_counts_locked(fdl_stage *stage, fdl_worker *worker, const fdl_claim *claim,
                              double time)
{
    const int first = stage->plan->first_operator;
    fdl_visited_branches *visited = &worker->visited;
    int64_t timed_ns = 0;
    for (int i = 0; i < visited->count; i++)
        timed_ns += complete_counts(worker, visited->ranges[i], claim->count);
    const double scale = time / (double)FDL_MAX(timed_ns, 1);
    for (int i = 0; i < visited->count; i++) {
        for (int id = visited->ranges[i].first; id < visited->ranges[i].end; id++) {
            fdl_operator_counts *counts = fdl_worker_counts(worker, id);
            fdl_operator_totals *totals = &stage->tree->totals[id];
            totals->samples += counts->samples;
            totals->time += scale * (double)counts->timed_ns;
            if (claim->to->output_counts && id >= first)
                claim->to->output_counts[id - first] += counts->samples - counts->lost;
            *counts = (fdl_operator_counts){0};
        }
    }
    worker->empty_slots = 0;
    visited->outdated = true;
}

/* Adds 1 or -1 times the claim to the stage's work under way. */
static void count_claim_locked(fdl_stage *stage, const fdl_claim *claim, int sign)
{
    if (claim->shared)
        stage->shared_rows += sign * claim->count;
    else
        stage->own_claims += sign;
}

void fdl_job_commit_samples(fdl_job *job, fdl_worker *worker, const fdl_activity *span)
{
    fdl_stage *stage = job->stage;
    fdl_claim *claim = &job->claim;
    const int64_t done = (int64_t)span->samples;
    if (done < claim->count && fdl_stage_claims_rows(stage->plan))
        fdl_chunk_free_batches(claim->to, done / stage->plan->batch_rows, claim->to->count);
    fdl_sample_flush_counts(&worker->sample);

    pthread_mutex_lock(&stage->tree->lock);
    if (done < claim->count && fdl_stage_ensure_spare_chunk_locked(stage)) {
        fdl_stage_split_claim_locked(stage, claim, done);
    } else if (done < claim->count) {
        fdl_tree_stop_for_memory_locked(stage->tree);
        fdl_stage_abandon_claim(stage, claim, done);
    }
    if (stage->plan->expander)
        fdl_expansion_finish_locked(stage, claim, done);
    fdl_stage_trim_scratch_locked(stage, worker);
    fdl_activity_add(&stage->stats.recent, span);
    add_counts_locked(stage, worker, claim, span->busy);
    fdl_stage_release_input_locked(stage, claim);
    if (--claim->to->writers == 0 && claim->to != stage->open_batch)
        job->chunk = claim->to;
    fdl_tree_unlock(stage->tree);
}

/* Finishes the job's chunk, and puts it into its slot. Takes the lock, and returns with it held. */
static void fill_chunk_and_lock(fdl_job *job)
{
    fdl_stage *stage = job->stage;
    fdl_tree *tree = stage->tree;
    fdl_chunk *chunk = job->chunk;
    const int64_t start = fdl_now(), rows = fdl_stage_samples_per_item(stage->plan),
                  samples = chunk->count * rows;
    bool has_progress = true;
    if ((fdl_stage_claims_rows(stage->plan) || stage->plan->expander) &&
        chunk->ending == FDL_ENDS_PASS) {
        fdl_progress of_input = fdl_progress_take(&chunk->after);
        has_progress = fdl_progress_wrap(&chunk->after, chunk->pass + 1, 0, &of_input, tree->pool);
        fdl_progress_drop(&of_input);
    }
    fdl_item dropped;
    fdl_item_init(&dropped, 0);
    if (stage->plan->drops)
        fdl_chunk_compact(chunk, &dropped);
    const size_t bytes = fdl_chunk_measure(chunk);
    fdl_chunk *spare = fdl_chunk_new(stage->plan, tree->pool); /* for the one that this job took */
    const double time = fdl_seconds(fdl_now() - start);
    fdl_activity_add(&job->activity, &(fdl_activity){.busy = time,
                                                     .cpu = time,
                                                     .chunks = 1,
                                                     .outputs = (double)chunk->count,
                                                     .bytes = (double)bytes});

    pthread_mutex_lock(&tree->lock);
    if (!has_progress)
        fdl_tree_stop_for_memory_locked(tree);
    fdl_chunk_push(&stage->spare_chunks, spare);
    fdl_tree_record_faults_locked(tree, &dropped);
    fdl_item_clear(&dropped);
    fdl_stage_check_empty_input_locked(stage, chunk, samples);
    const int64_t inputs = stage->plan->expander ? job->claim.count : chunk->count * rows;
    if (inputs > 0 || !stage->plan->expander)
        stage->chunk_bytes = bytes;
    if (inputs > 0)
        stage->sample_bytes = (double)bytes / (double)inputs;
    fdl_tree_set_chunk_bytes_locked(tree, chunk, bytes);
    fdl_connector_fill(&stage->output, chunk);
    fdl_stage_fit_connector_locked(stage);
    fdl_stage_trace_locked(stage);
}

/* The executor's time belongs to the stage's last operator, which makes the batches. */
static void add_activity_locked(fdl_job *job)
{
    const fdl_stage *stage = job->stage;
    fdl_activity_add(&job->stage->stats.recent, &job->activity);
    stage->tree->totals[stage->plan->end_operator - 1].time += job->activity.busy;
    job->activity = (fdl_activity){0};
}

/* For a job that its executor has completed. Takes the lock, and returns with it held. */
static void retire_and_lock(fdl_job *job)
{
    fdl_stage *stage = job->stage;
    fdl_tree *tree = stage->tree;
    if (job->chunk)
        fill_chunk_and_lock(job);
    else
        pthread_mutex_lock(&tree->lock);
    add_activity_locked(job);
    count_claim_locked(stage, &job->claim, -1);
    if (job->sample_time > 0)
        fdl_stage_resize_claims_locked(stage, job->sample_time);
    if (stage->has_hooks)
        fdl_stage_call_hooks_locked(stage);
    if (tree->trainer.waiting > 0)
        fdl_tree_check_stuck_locked(tree);
    fdl_stage_wake_locked(stage);
}

/* If this fails, the run has stopped and the job has nothing left to do. */
static bool allocate_chunk(fdl_job *job)
{
    fdl_stage *stage = job->stage;
    const fdl_claim *claim = &job->claim;
    const bool allocated = fdl_chunk_allocate(claim->to, claim->count, stage->tree->pool);
    if (allocated && !claim->shared)
        return true;
    pthread_mutex_lock(&stage->tree->lock);
    if (allocated) {
        stage->allocating_open_batch = false;
        fdl_stage_wake_locked(stage);
    } else {
        fdl_tree_stop_for_memory_locked(stage->tree);
        fdl_stage_abandon_claim(stage, claim, 0);
        fdl_stage_release_input_locked(stage, claim);
    }
    fdl_tree_unlock(stage->tree);
    return allocated;
}

static void put_in_flight_locked(fdl_stage *stage, fdl_job *job)
{
    fdl_job **end = &stage->in_flight;
    while (*end)
        end = &(*end)->next;
    *end = job;
    job->submitted_at = fdl_now();
    add_activity_locked(job);
    if (job->chunk) {
        /* The job has the whole chunk now, and the chunk will soon be as large as the last. */
        count_claim_locked(stage, &job->claim, -1);
        job->claim.shared = false;
        count_claim_locked(stage, &job->claim, 1);
        fdl_tree_set_chunk_bytes_locked(stage->tree, job->chunk,
                                        FDL_MAX(job->chunk->bytes, stage->chunk_bytes));
    }
    fdl_stage_wake_locked(stage);
}

static void submit_job_locked(fdl_stage *stage, fdl_worker *worker)
{
    fdl_tree *tree = stage->tree;
    fdl_job job = {stage};
    fdl_stage_claim_locked(stage, &job.claim);
    job.claim.min_count = stage->min_claim;
    job.claim.max_bytes = CLAIM_OVERRUN * fdl_stage_claim_bytes_locked(stage);
    worker->filling = job.claim.to;
    job.claim.to->writers++;
    if (stage->plan->expander) /* the outputs count before they are made */
        fdl_tree_set_chunk_bytes_locked(tree, job.claim.to, stage->chunk_bytes);
    count_claim_locked(stage, &job.claim, 1);
    const bool allocates = !job.claim.to->items;
    fdl_stage_wake_locked(stage);
    fdl_stage_add_worker_locked(stage);
    fdl_tree_unlock(tree);

    if (allocates && !allocate_chunk(&job)) {
        pthread_mutex_lock(&tree->lock);
        return;
    }
    stage->executor->submit(&job, worker);
    const fdl_executor *executor = stage->executor;
    bool is_completed = executor->wait(&job, worker, 0) && executor->complete(&job, worker);
    fdl_job *pending = is_completed ? NULL : fdl_buffer_new(tree->pool, sizeof job);
    while (!pending && !is_completed) /* without memory to keep the job, the worker waits here */
        is_completed = executor->wait(&job, worker, INT64_MAX) && executor->complete(&job, worker);
    if (is_completed) {
        retire_and_lock(&job);
        return;
    }
    *pending = job;
    pthread_mutex_lock(&tree->lock);
    put_in_flight_locked(stage, pending);
}

/* Waits for a job in flight until `deadline`, and completes the job if it is ready. */
static void try_to_complete_locked(fdl_stage *stage, fdl_job *job, fdl_worker *worker,
                                   int64_t deadline)
{
    fdl_tree *tree = stage->tree;
    /* A worker that has no input would be idle anyway, so its wait is not the executor's cost. */
    const bool is_blocked =
        stage->workers == 0 || (!stage->open_batch && fdl_stage_executor_is_full_locked(stage));
    job->has_worker = true;
    fdl_tree_unlock(tree);
    const int64_t start = fdl_now();
    const bool ready = stage->executor->wait(job, worker, deadline);
    const int64_t end = fdl_now();
    const double blocked = is_blocked ? fdl_seconds(end - start) : 0;
    fdl_activity_add(&job->activity, &(fdl_activity){.busy = blocked, .blocked = blocked});
    const bool is_completed = ready && stage->executor->complete(job, worker);

    pthread_mutex_lock(&tree->lock);
    add_activity_locked(job);
    job->has_worker = false;
    if (!is_completed)
        return;
    fdl_job **link = &stage->in_flight;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    fdl_tree_unlock(tree);

    fdl_job completed = *job;
    fdl_buffer_release(job);
    fdl_trace_in_flight(tree->settings.trace, (int)(stage - tree->stages), completed.submitted_at,
                        end);
    retire_and_lock(&completed);
}

bool fdl_stage_work_locked(fdl_stage *stage, fdl_worker *worker)
{
    fdl_job *job = fdl_stage_available_job_locked(stage);
    const bool had_job = job != NULL;
    if (had_job)
        try_to_complete_locked(stage, job, worker,
                               fdl_stage_can_claim_locked(stage) ? 0 : fdl_now() + WAIT_TIME);
    if (!fdl_stage_can_claim_locked(stage))
        return had_job;
    if (stage->spare_chunks)
        submit_job_locked(stage, worker);
    else if (!fdl_stage_ensure_spare_chunk_locked(stage))
        fdl_tree_stop_for_memory_locked(stage->tree);
    return true;
}

void fdl_stage_drain_locked(fdl_stage *stage, fdl_worker *worker)
{
    for (fdl_job *job = NULL; (job = fdl_stage_available_job_locked(stage));)
        try_to_complete_locked(stage, job, worker, INT64_MAX);
}
