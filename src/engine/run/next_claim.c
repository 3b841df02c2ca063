/* Making a stage's next claim, and releasing its input afterwards. A claim is the next samples
 * of the stage's input, and a slot in its output connector. */
#include "core/base.h"
#include "engine/run/expansion.h"
#include "engine/run/stage.h"

/* What a stage could claim now. */
typedef struct available_input {
    int64_t pass, count;
    fdl_ending ending; /* that follows the last of these samples */
} available_input;

static bool is_needed(const fdl_stage *stage, int64_t pass)
{
    return !stage->plan->one_pass_per_epoch || pass < stage->tree->epoch_limit;
}

bool fdl_stage_has_input_locked(const fdl_stage *stage)
{
    const fdl_sequence *sequence = stage->sequence;
    if (sequence) /* during a claim, the sequence belongs to the worker */
        return stage->own_claims == 0 && !sequence->failed &&
               (sequence->replaying || is_needed(stage, sequence->stream.pass)) &&
               (sequence->wanted < 0 ||
                fdl_connector_peek(&fdl_stage_input(stage, sequence->wanted)->output));
    if (stage->plan->input_count > 0)
        return fdl_connector_peek(&fdl_stage_input(stage, 0)->output);
    return stage->tickets.replay_count > 0 || is_needed(stage, stage->tickets.pass);
}

static available_input find_input_locked(const fdl_stage *stage, fdl_claim *claim)
{
    const fdl_tickets *tickets = &stage->tickets;
    if (stage->plan->input_count > 0) {
        fdl_chunk *chunk = claim->from = fdl_stage_input(stage, 0)->output.head;
        claim->first = chunk->taken;
        return (available_input){chunk->pass, chunk->count - chunk->taken, chunk->ending};
    }
    if (tickets->replay_count > 0) {
        claim->replay = tickets->replay;
        return (available_input){tickets->pass, tickets->replay_count, FDL_ENDS_REPLAY};
    }
    const int64_t slots = fdl_sampler_schedule(stage->plan->sampler, tickets->pass)->slots;
    const int64_t left = slots < 0 ? INT64_MAX : slots - tickets->slot;
    claim->first = tickets->slot;
    return (available_input){tickets->pass, tickets->pass < tickets->cut_before ? 0 : left,
                             FDL_ENDS_PASS};
}

static void advance_tickets_locked(fdl_tickets *tickets, const fdl_claim *claim)
{
    if (claim->replay) {
        tickets->replay += claim->count;
        tickets->replay_count -= claim->count;
    } else if (claim->to->ending == FDL_ENDS_PASS) {
        tickets->pass++;
        tickets->slot = 0;
    } else {
        tickets->slot += claim->count + claim->gaps;
    }
}

bool fdl_stage_ensure_spare_chunk_locked(fdl_stage *stage)
{
    if (stage->spare_chunks)
        return true;
    fdl_tree_unlock(stage->tree);
    fdl_chunk *chunk = fdl_chunk_new(stage->plan, stage->tree->pool);
    pthread_mutex_lock(&stage->tree->lock);
    fdl_chunk_push(&stage->spare_chunks, chunk);
    return chunk != NULL;
}

fdl_chunk *fdl_stage_take_spare_chunk_locked(fdl_stage *stage, int64_t pass, int64_t count)
{
    fdl_chunk *chunk = stage->spare_chunks;
    stage->spare_chunks = chunk->next;
    *chunk = (fdl_chunk){
        .stage = stage->plan, .pass = pass, .count = count, .awaits_hooks = stage->has_hooks};
    return chunk;
}

void fdl_stage_count_batches_locked(fdl_stage *stage, fdl_chunk *chunk)
{
    const size_t batch_bytes =
        fdl_item_size(stage->plan->output->count) +
        (size_t)stage->plan->batch_rows * (stage->fixed_bytes - sizeof(fdl_item));
    if (fdl_stage_claims_rows(stage->plan))
        fdl_tree_set_chunk_bytes_locked(stage->tree, chunk, (size_t)chunk->count * batch_bytes);
}

static fdl_chunk *reserve_locked(fdl_stage *stage, int64_t pass, int64_t count)
{
    fdl_chunk *chunk = fdl_stage_take_spare_chunk_locked(stage, pass, count);
    fdl_connector_reserve(&stage->output, chunk);
    return chunk;
}

static fdl_chunk *reserve_batches_locked(fdl_stage *stage, int64_t pass, int64_t count)
{
    fdl_chunk *chunk = reserve_locked(stage, pass, count);
    chunk->first_batch = stage->batches;
    stage->batches += count;
    fdl_stage_count_batches_locked(stage, chunk);
    return chunk;
}

/* Cheap samples are claimed as whole batches. Costly samples are claimed as some rows of an open
 * batch, so that all workers finish the batch that is due before they begin the next. */
static void reserve_rows_locked(fdl_stage *stage, const available_input *available,
                                fdl_claim *claim)
{
    const int64_t size = stage->plan->batch_rows;
    if (fdl_stage_reads_stream(stage->plan)) /* whose end must not come in a shared batch */
        claim->count = FDL_MIN(FDL_MAX(claim->count, size), available->count);
    const bool ends_pass = claim->count == available->count && available->ending != FDL_GOES_ON;
    if (!stage->open_batch && (claim->count >= size || claim->count == 0 || ends_pass)) {
        claim->count -= ends_pass ? 0 : claim->count % size;
        claim->to =
            reserve_batches_locked(stage, available->pass, FDL_DIVIDE_UP(claim->count, size));
        return;
    }
    claim->shared = true;
    if (!stage->open_batch) {
        claim->to = stage->open_batch = reserve_batches_locked(stage, available->pass, 1);
        stage->allocating_open_batch = true;
        return;
    }
    fdl_item *batch = fdl_chunk_item(stage->open_batch, 0);
    claim->to = stage->open_batch;
    claim->first_row = batch->row_count;
    claim->count = FDL_MIN(claim->count, size - batch->row_count);
    batch->row_count += claim->count;
    if (batch->row_count == size || (ends_pass && claim->count == available->count))
        stage->open_batch = NULL;
}

/* Gives the claim's chunk the progress of the stage's input at the end of the pass. A stage that
 * makes batches or expands turns that into its own progress when it fills the chunk. */
static void end_pass_locked(fdl_stage *stage, const fdl_claim *claim)
{
    fdl_chunk *to = claim->to;
    to->after = claim->from ? fdl_progress_take(&claim->from->after) : (fdl_progress){to->pass + 1};
    stage->batches = 0;
}

static void claim_sequence_locked(fdl_stage *stage, fdl_claim *claim)
{
    fdl_sequence *sequence = stage->sequence;
    for (int i = 0; i < stage->plan->input_count; i++) {
        fdl_stage *input = fdl_stage_input(stage, i);
        if (!sequence->readers[i].chunk && fdl_connector_peek(&input->output))
            sequence->readers[i].chunk = fdl_stage_pop_locked(input);
    }
    claim->to = reserve_locked(stage, sequence->stream.pass, stage->claim_size + 1);
}

static void claim_input_locked(fdl_stage *stage, fdl_claim *claim)
{
    const available_input available = find_input_locked(stage, claim);
    /* With `min_rows`, the few samples at the end of a chunk are not worth a claim of their own. */
    const int64_t slack =
        claim->from && stage->claim_size == stage->min_claim ? stage->claim_size / 2 : 0;
    claim->count =
        available.count <= stage->claim_size + slack ? available.count : stage->claim_size;
    if (stage->plan->batcher)
        reserve_rows_locked(stage, &available, claim);
    else
        claim->to = reserve_locked(stage, available.pass, claim->count);

    claim->to->ending = claim->count == available.count ? available.ending : FDL_GOES_ON;
    if (stage->plan->expander)
        fdl_expansion_claim_locked(stage, claim);
    if (claim->to->ending == FDL_ENDS_PASS)
        end_pass_locked(stage, claim);
    if (claim->from) {
        claim->from->taken += claim->count;
        claim->from->readers++;
        if (claim->count == available.count)
            fdl_stage_pop_locked(fdl_stage_input(stage, 0));
    } else if (!fdl_stage_reads_stream(stage->plan)) {
        advance_tickets_locked(&stage->tickets, claim);
    }
}

void fdl_stage_claim_locked(fdl_stage *stage, fdl_claim *claim)
{
    if (stage->sequence)
        claim_sequence_locked(stage, claim);
    else if (stage->remainders > 0)
        fdl_stage_claim_remainder_locked(stage, claim);
    else
        claim_input_locked(stage, claim);
}

/* Ends the passes below `before` early, where that can change nothing in later ones. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void end_passes_early_locked(fdl_stage *stage, int64_t before)
{
    const fdl_operator *op = stage->plan->sequencer;
    if (op) {
        const int64_t passes = op->as_sequencer->cycles ? op->as_sequencer->passes : 1;
        if (passes == 0 || op->as_sequencer->lockstep || op->inputs[0]->length == FDL_ENDLESS)
            return;
        before = fdl_multiply_add(before, passes, 0);
        stage->sequence->inputs_cut_before = FDL_MAX(stage->sequence->inputs_cut_before, before);
    }
    stage->tickets.cut_before = FDL_MAX(stage->tickets.cut_before, before);
    for (int i = 0; i < stage->plan->input_count; i++)
        end_passes_early_locked(fdl_stage_input(stage, i), before);
}

static void release_sequence_inputs_locked(fdl_stage *stage)
{
    for (int i = 0; i < stage->plan->input_count; i++) {
        fdl_input_reader *reader = &stage->sequence->readers[i];
        fdl_stage_input(stage, i)->stats.recent.taken += (double)reader->takes;
        reader->takes = 0;
        if (!reader->exhausted)
            continue;
        fdl_tree_discard_locked(stage->tree, reader->chunk);
        reader->chunk = NULL;
        reader->exhausted = false;
    }
    if (stage->sequence->cut_before > 0)
        end_passes_early_locked(fdl_stage_input(stage, 0), stage->sequence->cut_before);
}

void fdl_stage_release_input_locked(fdl_stage *stage, const fdl_claim *claim)
{
    if (stage->sequence) {
        release_sequence_inputs_locked(stage);
    } else if (claim->from) {
        if (--claim->from->readers == 0 && claim->from->taken == claim->from->count)
            fdl_tree_discard_locked(stage->tree, claim->from);
    } else if (fdl_stage_reads_stream(stage->plan)) { /* its count is known only now */
        stage->batches = claim->to->first_batch + claim->to->count;
        if (claim->stream_ended) {
            claim->to->ending = FDL_ENDS_PASS;
            end_pass_locked(stage, claim);
        }
        advance_tickets_locked(&stage->tickets, claim);
    }
}
