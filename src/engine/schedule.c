/* Claims: who may work on what, how much of it, and who is woken afterwards. */
#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "engine/collate.h"
#include "engine/stage.h"

/* A claim is long enough to make locking and waking negligible, and small enough that what it
 * writes is still in the cache when it is read. */
enum {
    CLAIM_TIME = 500000,
    CLAIM_BYTES = 2 << 20,
    CLAIM_GROWTH = 4,
};

/* What a stage could claim now. */
typedef struct supply {
    fdl_chunk *chunk; /* NULL for tickets */
    fdl_pass *pass;
    int64_t first, count;
    fdl_ending ending; /* after all of it */
} supply;

fdl_error *fdl_tree_stop_locked(fdl_tree *tree, fdl_status status)
{
    if (tree->stopped)
        return NULL;
    tree->stopped = true;
    tree->status = status;
    for (int i = 0; i < tree->plan->stage_count; i++)
        pthread_cond_broadcast(&tree->stages[i].wake);
    pthread_cond_broadcast(&tree->deliverable);
    return &tree->error;
}

static bool can_claim_locked(const fdl_stage *stage)
{
    const fdl_tree *tree = stage->tree;
    if (tree->stopped)
        return false;
    if (stage->input ? !fdl_connector_peek(&stage->input->output) : tree->tickets.exhausted)
        return false;
    if (stage->open_batch)
        return true;

    /* Work under way takes up no capacity, so a small connector does not idle workers. */
    const int64_t under_way =
        stage->own_claims + (stage->shared_rows ? stage->shared_rows / stage->plan->batch_rows : 0);
    if (stage->output.length - under_way >= stage->output.capacity)
        return false;
    return stage->output.filled == 0 || tree->bytes + stage->chunk_bytes <= tree->settings.memory;
}

/* One worker of each stage is enough: having claimed, it wakes the next. */
void fdl_tree_wake_locked(fdl_tree *tree)
{
    for (int i = 0; i < tree->plan->stage_count; i++) {
        fdl_stage *stage = &tree->stages[i];
        if (stage->idle > 0 && can_claim_locked(stage))
            pthread_cond_signal(&stage->wake);
    }
}

static void count_bytes_locked(fdl_tree *tree, fdl_chunk *chunk, size_t bytes)
{
    tree->bytes += bytes - chunk->bytes;
    tree->peak_bytes = FDL_MAX(tree->peak_bytes, tree->bytes);
    chunk->bytes = bytes;
}

void fdl_tree_discard_locked(fdl_tree *tree, fdl_chunk *chunk)
{
    count_bytes_locked(tree, chunk, 0);
    fdl_chunk_free(chunk);
}

static fdl_ending pass_ending_locked(const fdl_tree *tree)
{
    return tree->tickets.passes == tree->settings.epochs ? FDL_ENDS_RUN : FDL_ENDS_PASS;
}

static void advance_tickets_locked(fdl_tree *tree, int64_t count, fdl_ending ending)
{
    tree->tickets.position += count;
    if (ending == FDL_GOES_ON)
        return;
    fdl_buffer_release(tree->tickets.pass);
    tree->tickets.pass = NULL;
    tree->tickets.position = 0;
    tree->tickets.exhausted = ending == FDL_ENDS_RUN;
}

static bool reads_stream(const fdl_stage *stage)
{
    return !stage->input && stage->tree->plan->tickets == FDL_VARIES;
}

/* Its pass is NULL when out of memory. */
static supply find_supply_locked(const fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    if (stage->input) {
        fdl_chunk *chunk = stage->input->output.head;
        return (supply){chunk, chunk->pass, chunk->taken, chunk->count - chunk->taken,
                        chunk->ending};
    }
    if (!tree->tickets.pass)
        tree->tickets.pass = fdl_pass_new(tree->plan, tree->tickets.passes++, tree->pool);
    const int64_t position = tree->tickets.position;
    const int64_t left = reads_stream(stage) ? INT64_MAX : tree->plan->tickets - position;
    return (supply){NULL, tree->tickets.pass, position, left, pass_ending_locked(tree)};
}

static void take_supply_locked(fdl_stage *stage, const supply *offer, int64_t count,
                               fdl_ending ending)
{
    if (offer->chunk) {
        offer->chunk->taken += count;
        offer->chunk->readers++;
        if (count == offer->count)
            fdl_connector_pop(&stage->input->output);
    } else if (!reads_stream(stage)) { /* a stream is advanced once it is known how far it went */
        advance_tickets_locked(stage->tree, count, ending);
    }
}

static fdl_chunk *reserve_locked(fdl_stage *stage, fdl_pass *pass, int64_t count)
{
    fdl_chunk *chunk = fdl_chunk_new(stage->plan, pass, count, stage->batches, stage->tree->pool);
    if (chunk)
        fdl_connector_reserve(&stage->output, chunk);
    return chunk;
}

/* Cheap samples are claimed as whole batches. Costly ones are claimed as some rows of an open
 * batch, so that all workers finish the batch that is due before they begin the next. */
static void reserve_rows_locked(fdl_stage *stage, const supply *offer, fdl_claim *claim)
{
    const int64_t size = stage->plan->batch_rows;
    const bool ends_pass = claim->count == offer->count && offer->ending != FDL_GOES_ON;
    if (!stage->open_batch) {
        claim->shared = claim->count < size && !ends_pass;
        if (!claim->shared && !ends_pass)
            claim->count -= claim->count % size;
        const int64_t batches = claim->shared ? 1 : FDL_DIVIDE_UP(claim->count, size);
        claim->to = reserve_locked(stage, offer->pass, batches);
        if (!claim->to)
            return;
        stage->batches += batches;
        count_bytes_locked(stage->tree, claim->to, fdl_chunk_measure(claim->to));
        if (!claim->shared) {
            for (int64_t i = 0; i < batches; i++)
                fdl_chunk_item(claim->to, i)->row_count = FDL_MIN(size, claim->count - i * size);
            return;
        }
        stage->open_batch = claim->to;
    }
    fdl_item *batch = fdl_chunk_item(stage->open_batch, 0);
    claim->to = stage->open_batch;
    claim->shared = true;
    claim->first_row = batch->row_count;
    claim->count = FDL_MIN(claim->count, size - batch->row_count);
    batch->row_count += claim->count;
    if (batch->row_count == size || (ends_pass && claim->count == offer->count))
        stage->open_batch = NULL;
}

/* False when out of memory. */
static bool claim_locked(fdl_stage *stage, fdl_claim *claim)
{
    const supply offer = find_supply_locked(stage);
    *claim = (fdl_claim){offer.chunk, offer.first, FDL_MIN(offer.count, stage->claim_size)};
    if (offer.pass && stage->plan->batcher)
        reserve_rows_locked(stage, &offer, claim);
    else if (offer.pass)
        claim->to = reserve_locked(stage, offer.pass, claim->count);
    if (!claim->to)
        return false;

    claim->to->ending = claim->count == offer.count ? offer.ending : FDL_GOES_ON;
    claim->to->writers++;
    if (claim->to->ending != FDL_GOES_ON)
        stage->batches = 0;
    if (claim->shared)
        stage->shared_rows += claim->count;
    else
        stage->own_claims++;
    take_supply_locked(stage, &offer, claim->count, claim->to->ending);
    return true;
}

/* A stream that failed is not called again, nor is one that had nothing for a whole pass. */
static void advance_stream_locked(fdl_tree *tree, const fdl_claim *claim)
{
    fdl_chunk *chunk = claim->to;
    chunk->count = claim->count;
    if (claim->stream_ended)
        chunk->ending = claim->first + claim->count == 0 ? FDL_ENDS_RUN : pass_ending_locked(tree);
    else if (fdl_chunk_item(chunk, chunk->count - 1)->fate == FDL_FAILED)
        chunk->ending = FDL_ENDS_RUN;
    advance_tickets_locked(tree, claim->count, chunk->ending);
}

static void resize_claims_locked(fdl_stage *stage, int64_t samples, int64_t time)
{
    const size_t share = stage->tree->settings.memory / 4 / (size_t)FDL_MAX(stage->workers, 1);
    const double by_bytes = (double)FDL_MIN(share, CLAIM_BYTES) / FDL_MAX(stage->sample_bytes, 1);
    const double by_time = (double)CLAIM_TIME * (double)samples / (double)FDL_MAX(time, 1);
    const int64_t size = (int64_t)FDL_MIN(by_time, by_bytes);
    stage->claim_size = FDL_CLAMP(size, 1, stage->claim_size * CLAIM_GROWTH);
}

/* Shares the claim's time among the operators as the timed sample's was shared. */
static void add_tallies_locked(fdl_stage *stage, const fdl_worker *worker, int64_t samples,
                               int64_t time)
{
    const fdl_stage_plan *plan = stage->plan;
    int64_t probe_time = 0;
    for (int id = plan->first_operator; id < plan->end_operator; id++)
        probe_time += worker->tallies[id].probe_time;
    for (int id = 0; id < plan->end_operator; id++) {
        const fdl_tally *tally = &worker->tallies[id];
        fdl_operator_totals *totals = &stage->tree->totals[id];
        const bool untallied =
            id >= plan->first_operator && !worker->plan->operators[id].descriptor.run;
        totals->samples += untallied ? samples : tally->samples;
        totals->time += (double)time * (double)tally->probe_time / (double)FDL_MAX(probe_time, 1);
    }
}

/* Finishes a chunk that has no writers left, and so is the caller's alone. */
static void fill_locked(fdl_stage *stage, fdl_chunk *chunk)
{
    fdl_tree *tree = stage->tree;
    const fdl_operator *batcher = stage->plan->batcher;
    pthread_mutex_unlock(&tree->lock);
    const int64_t start = fdl_now();
    int64_t samples = batcher ? 0 : chunk->count;
    for (int64_t i = 0; batcher && i < chunk->count; i++) {
        samples += fdl_chunk_item(chunk, i)->row_count;
        fdl_collate_finish(fdl_chunk_item(chunk, i), tree->plan, stage->plan, tree->pool);
    }
    const size_t bytes = fdl_chunk_measure(chunk);
    const int64_t time = fdl_now() - start;
    pthread_mutex_lock(&tree->lock);

    stage->busy_time += time;
    stage->cpu_time += time;
    tree->totals[stage->plan->end_operator - 1].time += (double)time;
    stage->chunk_bytes = bytes;
    if (samples > 0)
        stage->sample_bytes =
            (double)bytes / (double)(batcher ? chunk->count * stage->plan->batch_rows : samples);
    count_bytes_locked(tree, chunk, bytes);
    fdl_connector_fill(&stage->output, chunk);
}

bool fdl_stage_work_locked(fdl_stage *stage, fdl_worker *worker)
{
    fdl_tree *tree = stage->tree;
    fdl_claim claim;
    if (!can_claim_locked(stage))
        return false;
    if (!claim_locked(stage, &claim)) {
        fdl_error *error = fdl_tree_stop_locked(tree, FDL_ERROR_SYSTEM);
        fdl_operator_blame(&tree->plan->operators[stage->plan->end_operator - 1],
                           fdl_fail_memory(error), error);
        return true;
    }
    fdl_tree_wake_locked(tree);

    pthread_mutex_unlock(&tree->lock);
    const int64_t cpu_start = fdl_cpu_now(), start = fdl_now();
    fdl_worker_run(worker, &claim, start + CLAIM_TIME);
    const int64_t time = fdl_now() - start, cpu_time = fdl_cpu_now() - cpu_start;
    pthread_mutex_lock(&tree->lock);

    stage->busy_time += time;
    stage->cpu_time += cpu_time;
    add_tallies_locked(stage, worker, claim.count, time);
    if (reads_stream(stage))
        advance_stream_locked(tree, &claim);
    if (claim.from && --claim.from->readers == 0 && claim.from->taken == claim.from->count)
        fdl_tree_discard_locked(tree, claim.from);
    if (--claim.to->writers == 0 && claim.to != stage->open_batch)
        fill_locked(stage, claim.to);

    if (claim.shared)
        stage->shared_rows -= claim.count;
    else
        stage->own_claims--;
    if (claim.count > 0)
        resize_claims_locked(stage, claim.count, time);
    if (fdl_connector_peek(&fdl_tree_root(tree)->output))
        pthread_cond_broadcast(&tree->deliverable);
    fdl_tree_wake_locked(tree);
    return true;
}
