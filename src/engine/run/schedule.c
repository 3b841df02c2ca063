/* Claims: who may work on what, how much of it, and who is woken afterwards. */
#include <string.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "engine/run/collate.h"
#include "engine/run/stage.h"
#include "engine/stats/stopwatch.h"

/* A claim is long enough to make locking and waking negligible, and small enough that what it
 * writes is still in the cache when it is read. */
enum {
    CLAIM_TIME = 500000,
    CLAIM_BYTES = 2 << 20,
    CLAIM_GROWTH = 4,
    MAX_FEW_STAGES = 64, /* more come only from a join of many streams */
    /* A claim is cut short when it has made this many times its planned bytes. */
    CLAIM_OVERRUN = 2,
};

#define WAIT_MEMORY 0.9 /* what is left of a slow sample's time after each later claim */

fdl_error *fdl_tree_stop_locked(fdl_tree *tree, fdl_status status)
{
    if (tree->stopped)
        return NULL;
    tree->stopped = true;
    tree->trainer.stopped_at = fdl_now();
    tree->status = status;
    for (int i = 0; i < tree->plan->stage_count; i++)
        pthread_cond_broadcast(&tree->stages[i].wake);
    pthread_cond_broadcast(&tree->deliverable);
    pthread_cond_broadcast(&tree->scratch.room);
    for (int id = 0; id < tree->plan->run.operator_count; id++) {
        const fdl_operator *op = &tree->plan->run.operators[id];
        if (op->as_source && op->as_source->functions->interrupt)
            op->as_source->functions->interrupt(op->state);
    }
    return &tree->error;
}

void fdl_tree_stop_for_memory_locked(fdl_tree *tree)
{
    fdl_fail_memory(fdl_tree_stop_locked(tree, FDL_ERROR_SYSTEM));
}

/* Scratch memory takes at most half of the budget away from the connectors. */
static bool fits_budget_locked(const fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    const size_t budget = tree->settings.memory,
                 scratch = fdl_tree_charge_for_scratch(tree, tree->scratch.bytes);
    const bool fits = tree->bytes + stage->chunk_bytes + FDL_MIN(scratch, budget / 2) <= budget;
    tree->held_back |= !fits;
    return fits;
}

/* Chunks that come after a remainder must not keep it waiting. */
static bool can_claim_remainder_locked(const fdl_stage *stage)
{
    int filled = 0;
    fdl_stage_first_remainder_locked(stage, &filled);
    return filled == 0 || (filled < stage->output.capacity && fits_budget_locked(stage));
}

static bool can_claim_locked(const fdl_stage *stage)
{
    if (stage->tree->stopped)
        return false;
    if (stage->remainders > 0)
        return can_claim_remainder_locked(stage);
    if (!fdl_stage_has_supply_locked(stage))
        return false;
    if (stage->open_batch)
        return true;

    /* Work under way takes up no capacity, so a small connector does not idle workers. */
    const int64_t under_way =
        stage->own_claims +
        (stage->shared_rows ? FDL_DIVIDE_UP(stage->shared_rows, stage->plan->batch_rows) : 0);
    if (stage->output.length - under_way >= stage->output.capacity)
        return false;
    /* A batch takes all its memory at once, so one that is begun counts as there. */
    const bool empty = (stage->plan->batcher ? stage->output.length : stage->output.filled) == 0;
    return empty || fits_budget_locked(stage);
}

/* One worker of each stage is enough: having claimed, it wakes the next. */
static void wake_worker_locked(fdl_stage *stage)
{
    if (stage->idle > 0 && can_claim_locked(stage))
        pthread_cond_signal(&stage->wake);
}

static void wake_others_locked(fdl_tree *tree)
{
    if (tree->scratch.waiting > 0)
        pthread_cond_broadcast(&tree->scratch.room);
    if (tree->trainer.waiting > 0 && fdl_connector_peek(&fdl_tree_root(tree)->output))
        pthread_cond_broadcast(&tree->deliverable);
}

void fdl_tree_wake_locked(fdl_tree *tree)
{
    tree->held_back = false;
    for (int i = 0; i < tree->plan->stage_count; i++)
        wake_worker_locked(&tree->stages[i]);
    wake_others_locked(tree);
}

/* A stage's work can free only its neighbours, and stages that wait for memory. */
void fdl_stage_wake_locked(fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    if (tree->plan->stage_count <= MAX_FEW_STAGES || tree->held_back) {
        fdl_tree_wake_locked(tree);
        return;
    }
    for (int i = 0; i < stage->plan->input_count; i++)
        wake_worker_locked(fdl_stage_input(stage, i));
    wake_worker_locked(stage);
    wake_worker_locked(&tree->stages[stage->plan->consumer]);
    wake_others_locked(tree);
}

void fdl_tree_count_locked(fdl_tree *tree, fdl_chunk *chunk, size_t bytes)
{
    tree->bytes += bytes - chunk->bytes;
    fdl_tree_note_peak_locked(tree);
    chunk->bytes = bytes;
}

void fdl_tree_discard_locked(fdl_tree *tree, fdl_chunk *chunk)
{
    fdl_tree_count_locked(tree, chunk, 0);
    fdl_chunk_free(chunk);
}

static size_t planned_claim_bytes_locked(const fdl_stage *stage)
{
    const size_t share = stage->tree->settings.memory / 4 / (size_t)FDL_MAX(stage->workers, 1);
    /* Each stage may hold a chunk whatever the budget, so many stages must have smaller chunks. */
    const int stages = stage->tree->plan->stage_count;
    return FDL_MIN(stages > MAX_FEW_STAGES ? share / (size_t)stages : share, CLAIM_BYTES);
}

/* Where only some samples wait, a run of those that did not must not make claims long: the waits
 * within a claim come one after another. */
static void resize_claims_locked(fdl_stage *stage, const fdl_activity *span)
{
    const double remembered = stage->plan->waits ? WAIT_MEMORY * stage->sample_time : 0;
    stage->sample_time = fmax(span->busy / span->samples, remembered);
    const double sample_bytes = FDL_MAX(stage->sample_bytes, (double)stage->fixed_bytes);
    const double by_bytes = (double)planned_claim_bytes_locked(stage) / sample_bytes;
    const double by_time = fdl_seconds(CLAIM_TIME) / fmax(stage->sample_time, 1e-12);
    const int64_t size = (int64_t)FDL_MIN(fmax(by_time, (double)stage->plan->min_rows), by_bytes);
    stage->claim_size =
        FDL_CLAMP(size, 1, FDL_MIN(stage->claim_size * CLAIM_GROWTH, stage->claim_limit));
}

/* An operator that does not run on each sample passes on what it gets. Returns the time that the
 * span's operators took for the timed sample. */
static int64_t complete_tallies(fdl_worker *worker, fdl_operator_span span, int64_t samples)
{
    int64_t passed_on = samples - worker->holes, probe_time = 0;
    for (int id = FDL_MAX(span.first, worker->stage->first_operator); id < span.end; id++) {
        fdl_tally *tally = fdl_worker_tally(worker, id);
        if (!worker->plan->run.operators[id].descriptor->run &&
            !worker->plan->run.operators[id].chunks.run)
            tally->samples = passed_on;
        passed_on = tally->samples - tally->lost;
        probe_time += tally->probe_time;
    }
    return probe_time;
}

/* Shares the claim's time among the operators as the timed sample's was shared. */
static void add_tallies_locked(fdl_stage *stage, fdl_worker *worker, const fdl_claim *claim,
                               double time)
{
    const int first = stage->plan->first_operator;
    fdl_branches_met *met = &worker->met;
    int64_t probe_time = 0;
    for (int i = 0; i < met->count; i++)
        probe_time += complete_tallies(worker, met->spans[i], claim->count);
    const double scale = time / (double)FDL_MAX(probe_time, 1);
    for (int i = 0; i < met->count; i++) {
        for (int id = met->spans[i].first; id < met->spans[i].end; id++) {
            fdl_tally *tally = fdl_worker_tally(worker, id);
            fdl_operator_totals *totals = &stage->tree->totals[id];
            totals->samples += tally->samples;
            totals->time += scale * (double)tally->probe_time;
            if (claim->to->outputs && id >= first)
                claim->to->outputs[id - first] += tally->samples - tally->lost;
            *tally = (fdl_tally){0};
        }
    }
    worker->holes = 0;
    met->outdated = true;
}

/* Finishes a chunk that has no writers left, and so is the caller's alone. */
static void fill_locked(fdl_stage *stage, fdl_chunk *chunk)
{
    fdl_tree *tree = stage->tree;
    const fdl_stage_plan *plan = stage->plan;
    pthread_mutex_unlock(&tree->lock);
    /* Only a device can make it wait, so only then is it worth asking the kernel. */
    const bool may_wait = plan->batcher && tree->plan->device_choice.renderer;
    const fdl_stopwatch start = may_wait ? fdl_stopwatch_start() : (fdl_stopwatch){fdl_now()};
    for (int64_t i = 0; plan->batcher && i < chunk->count; i++) {
        if (fdl_chunk_item(chunk, i)->row_count > 0)
            fdl_collate_finish(fdl_chunk_item(chunk, i), tree->plan, plan, tree->pool);
    }
    const int64_t rows = plan->batcher && !plan->sequencer ? plan->batch_rows : 1,
                  samples = chunk->count * rows;
    fdl_item dropped;
    fdl_item_init(&dropped, 0);
    if (plan->drops)
        fdl_chunk_compact(chunk, &dropped);
    const size_t bytes = fdl_chunk_measure(chunk);
    const double time = fdl_seconds(fdl_now() - start.now);
    fdl_activity work =
        may_wait ? fdl_stopwatch_stop(&start, 0) : (fdl_activity){.busy = time, .cpu = time};
    work.chunks = 1;
    work.outputs = (double)chunk->count;
    work.bytes = (double)bytes;
    pthread_mutex_lock(&tree->lock);

    fdl_tree_note_faults_locked(tree, &dropped);
    fdl_item_clear(&dropped);
    fdl_stage_watch_locked(stage, chunk, samples);
    fdl_activity_add(&stage->meter.recent, &work);
    tree->totals[plan->end_operator - 1].time += time;
    stage->chunk_bytes = bytes;
    if (chunk->count > 0)
        stage->sample_bytes = (double)bytes / (double)(chunk->count * rows);
    fdl_tree_count_locked(tree, chunk, bytes);
    fdl_connector_fill(&stage->output, chunk);
    fdl_stage_trace_locked(stage);
}

/* Waiting for scratch memory is like waiting to claim: more workers would not shorten it. */
static fdl_activity without_waiting(fdl_activity span, fdl_worker *worker)
{
    const double waited = fmin(fdl_seconds(worker->waited_for_scratch), span.busy - span.cpu);
    worker->waited_for_scratch = 0;
    return fdl_span(span.samples, span.busy - waited, span.cpu, fmax(span.blocked - waited, 0));
}

/* The span's samples may be fewer than the claim's. */
static fdl_activity work_on(fdl_stage *stage, fdl_worker *worker, fdl_claim *claim)
{
    const fdl_stopwatch start = fdl_stopwatch_start();
    int64_t done = 0;
    if (stage->sequence) {
        fdl_sequence_run(stage->sequence, worker, claim->to);
        done = claim->count = claim->to->count;
    } else if (stage->plan->expander) {
        done = fdl_expansion_run(claim, worker);
    } else {
        done = fdl_claim_run(claim, worker, start.now + CLAIM_TIME);
    }
    const fdl_activity span = fdl_stopwatch_stop(&start, done);
    fdl_trace_claim(stage->tree->settings.trace, (int)(stage - stage->tree->stages), start.now,
                    start.now + (int64_t)(span.busy * FDL_SECOND), done);
    return worker->waited_for_scratch > 0 && done > 0 ? without_waiting(span, worker) : span;
}

static void stop_for_memory_locked(const fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    fdl_error *error = fdl_tree_stop_locked(tree, FDL_ERROR_SYSTEM);
    if (error)
        fdl_operator_blame(&tree->plan->run.operators[stage->plan->end_operator - 1],
                           fdl_fail_memory(error), error);
}

bool fdl_stage_work_locked(fdl_stage *stage, fdl_worker *worker)
{
    fdl_tree *tree = stage->tree;
    fdl_claim claim;
    if (!can_claim_locked(stage))
        return false;
    if (!fdl_stage_claim_locked(stage, &claim)) {
        stop_for_memory_locked(stage);
        return true;
    }
    claim.max_bytes = CLAIM_OVERRUN * planned_claim_bytes_locked(stage);
    worker->filling = claim.to;
    claim.to->writers++;
    stage->shared_rows += claim.shared ? claim.count : 0;
    stage->own_claims += !claim.shared;
    fdl_stage_wake_locked(stage);

    pthread_mutex_unlock(&tree->lock);
    const fdl_activity span = work_on(stage, worker, &claim);
    pthread_mutex_lock(&tree->lock);

    const int64_t done = (int64_t)span.samples;
    if (done < claim.count && !fdl_stage_split_claim_locked(stage, &claim, done)) {
        stop_for_memory_locked(stage);
        fdl_stage_abandon_claim(stage, &claim, done);
    }
    if (stage->plan->expander)
        fdl_expansion_finish_locked(stage, &claim, done);
    fdl_stage_yield_scratch_locked(stage, worker);
    fdl_activity_add(&stage->meter.recent, &span);
    add_tallies_locked(stage, worker, &claim, span.busy);
    fdl_stage_settle_locked(stage, &claim);
    if (--claim.to->writers == 0 && claim.to != stage->open_batch)
        fill_locked(stage, claim.to);

    stage->shared_rows -= claim.shared ? claim.count : 0;
    stage->own_claims -= !claim.shared;
    if (claim.count > 0)
        resize_claims_locked(stage, &span);
    if (stage->has_hooks)
        fdl_stage_call_hooks_locked(stage);
    if (tree->trainer.waiting > 0)
        fdl_tree_watch_locked(tree);
    fdl_stage_wake_locked(stage);
    return true;
}
