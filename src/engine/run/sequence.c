#include "engine/run/sequence.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/error.h"
#include "engine/run/collate.h"

typedef struct fdl_expected_sample {
    fdl_origin origin; /* first, for fdl_origin_compare() */
    fdl_held *held;
} fdl_expected_sample;

/* One claim's work. */
typedef struct sequencing {
    fdl_sequence *sequence;
    fdl_worker *worker;
    fdl_chunk *to;
    fdl_pool *pool;
    fdl_error *error;
} sequencing;

static const fdl_value *values_of(const fdl_stream_state *stream, void *held)
{
    const fdl_sequence *sequence =
        (const void *)((const char *)stream - offsetof(fdl_sequence, stream));
    fdl_item *item = sequence->unpacked;
    fdl_held_view(held, item);
    return item->outcome == FDL_LIVE ? item->values : NULL;
}

/* An operator that holds items has one input. */
static const fdl_schema *held_schema(const fdl_stage_plan *stage)
{
    return stage->packed ? &stage->rows : stage->sequencer->inputs[0]->planned.output;
}

fdl_sequence *fdl_sequence_new(const fdl_stage_plan *stage)
{
    const size_t inputs = (size_t)stage->input_count;
    const int value_count = held_schema(stage)->count;
    fdl_sequence *sequence = calloc(
        1, sizeof *sequence + inputs * (sizeof(fdl_input_reader) + sizeof(fdl_input_cursor)) +
               fdl_item_size(value_count));
    if (!sequence)
        return NULL;
    sequence->stage = stage;
    sequence->readers = (fdl_input_reader *)(sequence + 1);
    sequence->stream.inputs = sequence->inputs = (fdl_input_cursor *)(sequence->readers + inputs);
    sequence->stream.values_of = values_of;
    sequence->unpacked = (fdl_item *)(sequence->inputs + inputs);
    sequence->unpacked->value_count = value_count;
    sequence->wanted = -1;
    return sequence;
}

static void free_saved(fdl_sequence *sequence)
{
    const int64_t count = sequence->saved && sequence->expected ? sequence->saved->entry_count : 0;
    for (int64_t i = 0; i < count; i++)
        fdl_held_free(sequence->expected[i].held);
    free(sequence->expected);
    sequence->expected = NULL;
    fdl_progress_drop(&(fdl_progress){.snapshot = sequence->saved});
    sequence->saved = NULL;
    sequence->replaying = false;
}

void fdl_sequence_free(fdl_sequence *sequence)
{
    if (!sequence)
        return;
    for (fdl_input_reader *reader = sequence->readers;
         reader < sequence->readers + sequence->stage->input_count; reader++) {
        if (reader->chunk)
            fdl_chunk_free(reader->chunk);
        fdl_progress_drop(&reader->after);
    }
    free_saved(sequence);
    fdl_progress_drop(&sequence->last_recorded);
    fdl_held_set_free(&sequence->held_set);
    free(sequence);
}

bool fdl_sequence_restore(fdl_sequence *sequence, fdl_progress progress, fdl_origin_list all_held)
{
    const fdl_snapshot *snapshot = progress.snapshot;
    sequence->stream.pass = progress.pass;
    sequence->stream.position = progress.position;
    sequence->all_held = all_held;
    for (int i = 0; i < sequence->stage->input_count; i++) {
        const struct fdl_input_progress input = fdl_progress_input(progress, i);
        sequence->readers[i].after = fdl_progress_retain(input.after);
        sequence->inputs[i].pass = input.after.pass;
        sequence->inputs[i].taken = input.taken;
        sequence->replaying |= sequence->readers[i].replaying;
    }
    if (!snapshot)
        return true;
    sequence->saved = fdl_progress_retain(progress).snapshot;
    sequence->expected = calloc((size_t)snapshot->entry_count + 1, sizeof *sequence->expected);
    if (!sequence->expected)
        return false;
    for (int64_t i = 0; i < snapshot->entry_count; i++)
        sequence->expected[i].origin = snapshot->held_log[i].origin;
    qsort(sequence->expected, (size_t)snapshot->entry_count, sizeof(fdl_expected_sample),
          fdl_origin_compare);
    return true;
}

static fdl_item *next_item(const fdl_input_reader *reader)
{
    const bool has_one = reader->chunk && reader->chunk->taken < reader->chunk->count;
    return has_one ? fdl_chunk_item(reader->chunk, reader->chunk->taken) : NULL;
}

static void update_cursor(fdl_sequence *sequence, int input)
{
    fdl_input_reader *reader = &sequence->readers[input];
    const fdl_item *item = next_item(reader);
    reader->exhausted |= reader->chunk && !item && reader->chunk->ending == FDL_GOES_ON;
    sequence->inputs[input].next = item                                  ? FDL_ITEM_NEXT
                                   : reader->chunk && !reader->exhausted ? FDL_END_NEXT
                                                                         : FDL_NOTHING_YET;
    sequence->inputs[input].values = item && item->outcome == FDL_LIVE ? item->values : NULL;
    sequence->inputs[input].record = item ? item->ticket.record : -1;
}

static void advance(fdl_sequence *sequence, int input, fdl_progress *after)
{
    fdl_progress_drop(&sequence->readers[input].after);
    sequence->readers[input].after = fdl_progress_take(after);
    sequence->changed.first = FDL_MIN(sequence->changed.first, input);
    sequence->changed.end = FDL_MAX(sequence->changed.end, input + 1);
}

/* The caller clears the item. */
static fdl_item *take_item(fdl_sequence *sequence, int input)
{
    fdl_input_reader *reader = &sequence->readers[input];
    fdl_item *item = next_item(reader);
    reader->chunk->taken++;
    reader->takes++;
    if (!reader->replaying) {
        advance(sequence, input, &item->after);
        sequence->inputs[input].taken++;
    }
    update_cursor(sequence, input);
    return item;
}

/* An operator that makes pass after pass would wait for ever on an input that stays empty. */
static fdl_status check_empty_passes(const sequencing *self, int input)
{
    const fdl_sequence *sequence = self->sequence;
    const fdl_operator *op = sequence->stage->sequencer->inputs[input];
    const int64_t count = sequence->readers[input].empty_passes;
    if (count < fdl_max_empty_passes(op))
        return FDL_OK;
    if (count == 1)
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "pass %" PRId64 " over input %d had no samples",
                        sequence->inputs[input].pass, input);
    return fdl_fail(self->error, FDL_ERROR_DATA,
                    "rank %d's share of input %d had no samples in %" PRId64
                    " passes in a row; if other ranks "
                    "have samples, shuffle before partition so that the shares change, or filter "
                    "before partition",
                    op->run->rank, input, count);
}

static fdl_status take_end(const sequencing *self, int input)
{
    fdl_sequence *sequence = self->sequence;
    fdl_input_reader *reader = &sequence->readers[input];
    fdl_input_cursor *cursor = &sequence->inputs[input];
    const bool is_empty = cursor->taken == 0 && cursor->pass >= sequence->inputs_cut_before;
    reader->empty_passes = is_empty ? reader->empty_passes + 1 : 0;
    if (sequence->stage->sequencer->as_sequencer->cycles && is_empty)
        FDL_TRY(check_empty_passes(self, input));
    advance(sequence, input, &reader->chunk->after);
    reader->exhausted = true;
    *cursor = (fdl_input_cursor){.pass = cursor->pass + 1};
    return FDL_OK;
}

static struct fdl_input_progress read_input(const void *context, int input)
{
    const fdl_sequence *sequence = context;
    return (struct fdl_input_progress){sequence->readers[input].after,
                                       sequence->inputs[input].taken};
}

static fdl_status record_progress(const sequencing *self, fdl_progress *progress)
{
    fdl_sequence *sequence = self->sequence;
    const int count = sequence->stage->input_count;
    fdl_snapshot *snapshot =
        fdl_snapshot_record(self->pool, count, read_input, sequence,
                            sequence->last_recorded.snapshot, sequence->changed);
    if (!snapshot)
        return fdl_fail_memory(self->error);
    if (snapshot->grouped) {
        fdl_progress_drop(&sequence->last_recorded);
        sequence->last_recorded = fdl_progress_retain((fdl_progress){.snapshot = snapshot});
        sequence->changed = (fdl_input_range){count, 0};
    }
    fdl_held_set_snapshot(&sequence->held_set, snapshot);
    *progress = (fdl_progress){sequence->stream.pass, sequence->stream.position, snapshot};
    return FDL_OK;
}

static fdl_item *begin_output(const sequencing *self)
{
    fdl_item *output = fdl_chunk_item(self->to, self->to->count++);
    fdl_worker_begin_item(self->worker, output);
    return output;
}

static fdl_status count_output(const sequencing *self, fdl_item *output)
{
    self->sequence->stream.position++;
    const fdl_status status = record_progress(self, &output->after);
    if (status != FDL_OK) /* nothing may be delivered without the progress that follows it */
        output->outcome = FDL_FAILED;
    return status;
}

static void load(const sequencing *self, fdl_item *output, fdl_item *item, int input, bool first)
{
    const fdl_stage_plan *from = &self->worker->plan->stages[self->sequence->stage->inputs[input]];
    fdl_item_inherit(output, item, first);
    fdl_worker_load(self->worker, from, item);
}

/* The stage has one operator, so timing a claim's first output is enough. */
static void process(const sequencing *self, fdl_item *item)
{
    fdl_worker_process(self->worker, item, self->to->count == 1);
}

/* Turns an input's item into `output`. */
static fdl_item *forward(const sequencing *self, fdl_item *output, fdl_item *item, int input)
{
    load(self, output, item, input, true);
    process(self, output);
    fdl_item_clear(item);
    return output;
}

static fdl_status zip(const sequencing *self)
{
    fdl_sequence *sequence = self->sequence;
    fdl_item *output = begin_output(self);
    for (int i = 0; i < sequence->stage->input_count; i++)
        load(self, output, next_item(&sequence->readers[i]), i, i == 0);
    process(self, output);
    for (int i = 0; i < sequence->stage->input_count; i++)
        fdl_item_clear(take_item(sequence, i));
    return count_output(self, output);
}

static fdl_status adopt(const sequencing *self, fdl_held *held, const fdl_origin *origin,
                        int64_t tag)
{
    fdl_operator *op = self->sequence->stage->sequencer;
    if (!held || !fdl_held_set_add(&self->sequence->held_set, held, origin, tag) ||
        !op->as_sequencer->adopt(op, held, tag))
        return fdl_fail_memory(self->error);
    return FDL_OK;
}

/* Takes the next item of the operator's one input, and gives it to the operator to hold. */
static fdl_status hold_next(const sequencing *self, int64_t tag)
{
    fdl_item *item = take_item(self->sequence, 0);
    const fdl_status status =
        item->origin.path == FDL_PATH_TOO_LONG
            ? fdl_fail(self->error, FDL_ERROR_USAGE,
                       "a saved state could not name the samples that it holds, because they come "
                       "from so many expanders in a row; make one flat_map of several")
            : adopt(self, fdl_held_new(item, held_schema(self->sequence->stage)), &item->origin,
                    tag);
    fdl_item_clear(item);
    return status;
}

static fdl_status release(const sequencing *self, const fdl_stream_decision *decision)
{
    const fdl_stage_plan *stage = self->sequence->stage;
    const fdl_stream_state *stream = &self->sequence->stream;
    fdl_item *output = begin_output(self);
    if (stage->batcher &&
        !(fdl_collate_begin(output, stage, stream->pass, stream->position, decision->held_count,
                            self->pool) &&
          fdl_collate_allocate_rows(output, stage, decision->held_count, self->pool))) {
        output->outcome = FDL_FAILED;
        return fdl_fail_memory(self->error);
    }
    for (int64_t i = 0; i < decision->held_count; i++) {
        fdl_item *result = stage->batcher
                               ? fdl_worker_begin_row(self->worker, output, output->row_count++)
                               : output;
        fdl_held_unpack(decision->held[i], self->sequence->unpacked);
        load(self, result, self->sequence->unpacked, 0, true);
        process(self, result);
        fdl_held_set_remove(&self->sequence->held_set, decision->held[i]);
    }
    return count_output(self, output);
}

static fdl_status merge(const sequencing *self, const fdl_stream_decision *decision)
{
    fdl_item *output = begin_output(self);
    for (int64_t i = 0; i < decision->held_count; i++) {
        fdl_held_unpack(decision->held[i], self->sequence->unpacked);
        fdl_item_inherit(output, self->sequence->unpacked, i == 0);
    }
    output->outcome = FDL_LIVE; /* a sample that was skipped during the replay only leaves a gap */
    process(self, output);
    for (int64_t i = 0; i < decision->held_count; i++)
        fdl_held_set_remove(&self->sequence->held_set, decision->held[i]);
    return count_output(self, output);
}

static fdl_status report(const sequencing *self, fdl_item *item, int input)
{
    fdl_item *output = forward(self, begin_output(self), item, input);
    if (output->outcome == FDL_FAILED)
        return count_output(self, output);
    output->outcome = FDL_DROPPED;
    return FDL_OK;
}

static fdl_status take_from_input(const sequencing *self, const fdl_stream_decision *decision)
{
    fdl_sequence *sequence = self->sequence;
    const fdl_arrival next = sequence->inputs[decision->input].next;
    if (decision->action == FDL_CUT)
        sequence->cut_before = sequence->stream.pass;
    if (next == FDL_NOTHING_YET)
        sequence->wanted = decision->input;
    if (next == FDL_NOTHING_YET || decision->action == FDL_WAIT)
        return FDL_OK;
    if (next == FDL_END_NEXT)
        return take_end(self, decision->input);

    /* A failure is never held or ignored, unless it lies where the pass was cut. */
    if (decision->action == FDL_HOLD && next_item(sequence->readers)->outcome != FDL_FAILED)
        return hold_next(self, decision->tag);
    fdl_item *item = take_item(sequence, decision->input);
    const bool failed = item->outcome == FDL_FAILED && (decision->action != FDL_CUT || item->final);
    fdl_status status = FDL_OK;
    if (failed || decision->action == FDL_FORWARD)
        status = count_output(self, forward(self, begin_output(self), item, decision->input));
    else if (decision->action == FDL_REPORT)
        status = report(self, item, decision->input);
    fdl_item_clear(item);
    return status;
}

static fdl_status decide_and_act(const sequencing *self)
{
    fdl_sequence *sequence = self->sequence;
    fdl_operator *op = sequence->stage->sequencer;
    fdl_stream_decision decision = {0};
    FDL_TRY(op->as_sequencer->next(op, &sequence->stream, &decision, self->error));
    switch (decision.action) {
    case FDL_ZIP:
        return zip(self);
    case FDL_RELEASE:
        return release(self, &decision);
    case FDL_MERGE:
        return merge(self, &decision);
    case FDL_DISCARD:
        for (int64_t i = 0; i < decision.held_count; i++)
            fdl_held_set_remove(&sequence->held_set, decision.held[i]);
        return FDL_OK;
    case FDL_END_PASS:
        sequence->stream.pass++;
        sequence->stream.position = 0;
        self->to->ending = FDL_ENDS_PASS;
        return record_progress(self, &self->to->after);
    default:
        return take_from_input(self, &decision);
    }
}

static fdl_expected_sample *find_expected(const fdl_sequence *sequence, const fdl_origin *origin)
{
    return bsearch(origin, sequence->expected, (size_t)sequence->saved->entry_count,
                   sizeof(fdl_expected_sample), fdl_origin_compare);
}

static fdl_status finish_replay(const sequencing *self)
{
    fdl_sequence *sequence = self->sequence;
    const fdl_snapshot *saved = sequence->saved;
    for (int64_t i = 0; saved && i < saved->entry_count; i++) {
        fdl_expected_sample *expected = find_expected(sequence, &saved->held_log[i].origin);
        fdl_held *held = expected->held;
        expected->held = NULL;
        if (!held)
            return fdl_fail(self->error, FDL_ERROR_DATA,
                            "a sample that it held when the state was saved no longer reaches it");
        FDL_TRY(adopt(self, held, &expected->origin, saved->held_log[i].tag));
    }
    free_saved(sequence);
    self->to->ending = FDL_ENDS_REPLAY;
    return FDL_OK;
}

/* Keeps an item that this operator held, and passes on one that a later operator needs. Both apply
 * to the sample that a later expander was working on. */
static fdl_status replay_item(const sequencing *self, fdl_item *item, int input)
{
    fdl_sequence *sequence = self->sequence;
    fdl_expected_sample *expected = item->outcome == FDL_FAILED || !sequence->expected
                                        ? NULL
                                        : find_expected(sequence, &item->origin);
    if (!expected) {
        forward(self, begin_output(self), item, input);
        return FDL_OK;
    }
    expected->held = fdl_held_new(item, held_schema(sequence->stage));
    fdl_item_clear(item);
    if (!expected->held)
        return fdl_fail_memory(self->error);
    if (fdl_origin_list_under(sequence->all_held, &expected->origin).count > 1) {
        fdl_item *output = begin_output(self);
        fdl_held_view(expected->held, sequence->unpacked);
        load(self, output, sequence->unpacked, input, true);
        process(self, output);
    }
    return FDL_OK;
}

static fdl_status replay(const sequencing *self)
{
    fdl_sequence *sequence = self->sequence;
    int input = 0;
    while (input < sequence->stage->input_count && !sequence->readers[input].replaying)
        input++;
    if (input == sequence->stage->input_count)
        return finish_replay(self);

    fdl_input_reader *reader = &sequence->readers[input];
    if (sequence->inputs[input].next == FDL_NOTHING_YET) {
        sequence->wanted = input;
    } else if (sequence->inputs[input].next == FDL_END_NEXT) {
        reader->replaying = false;
        reader->exhausted = true;
        update_cursor(sequence, input);
    } else {
        return replay_item(self, take_item(sequence, input), input);
    }
    return FDL_OK;
}

static void fail(const sequencing *self, fdl_status status)
{
    fdl_item *failure = begin_output(self);
    failure->ticket = (fdl_ticket){0};
    failure->origin = (fdl_origin){0};
    failure->final = self->sequence->failed = true;
    fdl_operator_blame(self->sequence->stage->sequencer, status, self->error);
    fdl_item_add_fault(failure, &failure->ticket, status, FDL_ON_ERROR_FAIL, self->error->message);
}

void fdl_sequence_run(fdl_sequence *sequence, fdl_worker *worker, fdl_chunk *to)
{
    fdl_error error;
    const sequencing self = {sequence, worker, to, worker->sample.pool, &error};
    const int64_t capacity = to->count - 1; /* one item is reserved for a failure */
    to->count = 0;
    sequence->wanted = -1;
    for (int i = 0; i < sequence->stage->input_count; i++)
        update_cursor(sequence, i);

    fdl_status status = FDL_OK;
    while (status == FDL_OK && to->count < capacity && to->ending == FDL_GOES_ON &&
           sequence->wanted < 0 && !sequence->failed) {
        status = sequence->replaying ? replay(&self) : decide_and_act(&self);
        /* An input that has failed for good must not be waited for. */
        sequence->failed = to->count > 0 && fdl_chunk_item(to, to->count - 1)->final;
    }
    if (status != FDL_OK)
        fail(&self, status);
    if (sequence->failed)
        to->ending = FDL_ENDS_PASS; /* so that a batch that is waiting for more rows is delivered */
}
