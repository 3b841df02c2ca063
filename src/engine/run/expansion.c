#include "engine/run/expansion.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/row_tickets.h"

/* One claim's work. */
typedef struct expanding {
    fdl_emitter emitter; /* first, so that emit() can find the rest */
    fdl_worker *worker;
    const fdl_operator *op;
    const fdl_schema *input_columns;
    fdl_chunk *outputs;
    int64_t capacity; /* of that chunk, in items */
    size_t bytes;     /* that the outputs have added to memory */

    const fdl_item *input; /* the sample that is being expanded */
    fdl_item *result;      /* its outcome, and the values of the output that is being written */
    int64_t first;         /* where its outputs begin in the chunk */
    int64_t outputs_done;  /* how many of them were delivered before the run was resumed */
    fdl_progress before;   /* the input's progress before it */
    fdl_progress shared;   /* has a snapshot of `before`, once an output has needed one */
} expanding;

static fdl_item *output_at(const expanding *self, int64_t number)
{
    return fdl_chunk_item(self->outputs, self->first + number);
}

static int64_t output_count(const expanding *self)
{
    return self->outputs->count - self->first;
}

static bool grow(expanding *self, int64_t capacity)
{
    fdl_pool *pool = self->worker->sample.pool;
    if (!self->outputs && !(self->outputs = fdl_chunk_new(self->worker->stage, pool)))
        return false;
    const int value_count = self->worker->stage->output->count;
    void *items = fdl_buffer_new(pool, (size_t)capacity * fdl_item_size(value_count));
    if (!items)
        return false;
    for (int64_t i = 0; i < self->outputs->count; i++)
        fdl_item_move(fdl_item_at(items, value_count, i), fdl_chunk_item(self->outputs, i));
    fdl_buffer_release(self->outputs->items);
    self->outputs->items = items;
    self->capacity = capacity;
    return true;
}

/* NULL when out of memory. */
static fdl_item *append_output(expanding *self)
{
    if (self->outputs->count == self->capacity && !grow(self, 2 * self->capacity))
        return NULL;
    fdl_item *output = fdl_chunk_item(self->outputs, self->outputs->count++);
    fdl_item_init(output, self->result->value_count);
    self->bytes += fdl_item_size(output->value_count);
    return output;
}

/* Sets the sample's columns back to the input's, so that the next output starts afresh. */
static void reset_columns(const expanding *self)
{
    fdl_sample *sample = &self->worker->sample;
    for (int i = 0; i < self->input->value_count; i++) {
        if (sample->written[self->input_columns->ids[i]])
            sample->values[self->input_columns->ids[i]] = self->input->values[i];
    }
    for (int i = 0; i < self->op->schema.count; i++) {
        const int id = self->op->schema.ids[i];
        if (id >= self->op->node.first_new_column)
            sample->values[id].tensor.data = NULL;
        sample->written[id] = false;
    }
}

static fdl_status check_output(const expanding *self, fdl_error *error)
{
    const fdl_sample *sample = &self->worker->sample;
    if (fdl_sample_cancelled(sample))
        return fdl_fail(error, FDL_CANCELLED, "the run has stopped");
    if (output_count(self) == FDL_MAX_OUTPUTS)
        return fdl_fail(error, FDL_ERROR_USAGE, "a sample may have at most %d outputs",
                        FDL_MAX_OUTPUTS);
    for (int i = 0; i < self->op->schema.count; i++) {
        const fdl_field *field = fdl_schema_at(&self->op->schema, i);
        if (field->writer == self->op->id && !sample->written[self->op->schema.ids[i]])
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "it did not write its column '%s' for output %" PRId64,
                            field->column.name, output_count(self));
    }
    return FDL_OK;
}

static fdl_status emit(fdl_emitter *emitter, fdl_error *error)
{
    expanding *self = (expanding *)emitter;
    fdl_sample *sample = &self->worker->sample;
    FDL_TRY(check_output(self, error));
    fdl_item *output = append_output(self);
    if (!output)
        return fdl_fail_memory(error);
    for (int i = 0; i < output->value_count; i++) {
        const int id = self->worker->stage->output->ids[i];
        if (!fdl_value_keep(&output->values[i], &sample->values[id], sample->pool))
            return fdl_fail_memory(error);
        if (sample->written[id]) {
            self->bytes += fdl_buffer_size(output->values[i].buffer);
            fdl_value_drop(&self->result->values[i]);
            sample->output_slots[id].used = false;
        }
    }
    reset_columns(self);
    return FDL_OK;
}

static void fail_sample(const expanding *self, fdl_error *error)
{
    const fdl_ticket *ticket = &self->result->ticket;
    fdl_fail_within(error, FDL_ERROR_USAGE,
                    "%s: ", fdl_plan_describe(self->worker->plan, ticket).chars);
    fdl_operator_blame(self->op, FDL_ERROR_USAGE, error);
    fdl_item_add_fault(self->result, ticket, FDL_ERROR_USAGE, FDL_ON_ERROR_FAIL, error->message);
}

/* The tickets that the outputs get back, or NULL if the outputs are not the batch's own rows. */
static const fdl_row_tickets *original_rows(const expanding *self)
{
    const fdl_row_tickets *rows = self->result->row_tickets;
    const fdl_expander *expander = self->op->as_expander;
    if (!rows || (expander->count > 0 && expander->count != rows->count))
        return NULL;
    if (self->result->outcome == FDL_LIVE)
        return rows->live == output_count(self) ? rows : NULL;
    return self->result->outcome == FDL_EMPTY_SLOT && expander->undoes ? rows : NULL;
}

/* The pipeline's length may rest on the number of outputs, and a resumed run on its being the same
 * as before. */
static void check_output_count(const expanding *self)
{
    const fdl_expander *expander = self->op->as_expander;
    const fdl_row_tickets *rows = original_rows(self);
    const int64_t count = output_count(self);
    const int64_t expected = expander->undoes ? self->result->row_tickets->live : expander->count;
    fdl_error error;
    if ((expander->undoes || expander->count > 0) && count != expected)
        fdl_error_set(&error, "it gave %" PRId64 " outputs, where the pipeline expects %" PRId64,
                      count, expected);
    else if (self->outputs_done > 0 && (rows ? rows->count : count) <= self->outputs_done)
        fdl_error_set(&error, "it gave %" PRId64 " outputs, but gave more when the state was saved",
                      count);
    else
        return;
    fail_sample(self, &error);
}

/* Appends items without values, until the sample has `count`. False when out of memory. */
static bool fill_up(expanding *self, int64_t count, fdl_outcome outcome)
{
    while (output_count(self) < count) {
        fdl_item *output = append_output(self);
        if (!output)
            return false;
        output->outcome = outcome;
        for (int i = 0; i < output->value_count; i++)
            output->values[i].tensor.data = NULL;
    }
    return true;
}

/* A sample that was skipped before it was batched gets its empty slot back, in its old place. */
static bool restore_rows(expanding *self, const fdl_row_tickets *rows)
{
    int64_t unplaced = output_count(self);
    if (!fill_up(self, rows->count, FDL_EMPTY_SLOT))
        return false;
    for (int64_t i = rows->count; i-- > 0;) {
        const struct fdl_row_ticket *row = &rows->entries[i];
        fdl_item *output = output_at(self, i);
        if (unplaced > 0 && !row->skipped && --unplaced < i) {
            fdl_item_move(output, output_at(self, unplaced));
            output_at(self, unplaced)->outcome = FDL_EMPTY_SLOT;
        }
        output->ticket = row->ticket;
        output->samples = row->samples;
        output->combined = row->combined;
    }
    return true;
}

/* Each output gets the sample's ticket with a salt of its own, so that its random draws differ. A
 * skipped sample leaves an empty slot for each output that the pipeline's length counts on. */
static bool derive_tickets(expanding *self)
{
    const fdl_item *result = self->result;
    const fdl_expander *expander = self->op->as_expander;
    const int64_t slots = result->outcome == FDL_EMPTY_SLOT ? FDL_MAX(expander->count, 1)
                                                            : result->outcome == FDL_FAILED;
    if (!fill_up(self, slots, result->outcome))
        return false;
    for (int64_t i = 0; i < output_count(self); i++) {
        fdl_item *output = output_at(self, i);
        output->ticket = result->ticket;
        output->ticket.salt = fdl_hash(fdl_hash(~UINT64_C(0), result->ticket.salt), (uint64_t)i);
        output->samples = expander->splits_batches ? 1 : result->samples;
        output->combined = expander->splits_batches ? self->op->run->world : result->combined;
    }
    return true;
}

/* `position` outputs of the sample that follows `before` are done. False when out of memory. */
static bool set_progress(expanding *self, fdl_item *output, int64_t position)
{
    if (!self->shared.snapshot) {
        if (!(self->shared.snapshot = fdl_snapshot_new(self->worker->sample.pool, 1)))
            return false;
        self->shared.snapshot->inputs[0].after = fdl_progress_retain(self->before);
    }
    output->after = fdl_progress_retain(self->shared);
    output->after.position = position;
    output->origin = self->result->origin;
    return true;
}

/* The last output's progress lies after the whole sample, so a resumed run does not read
 * it again. */
static bool set_all_progress(expanding *self)
{
    const int64_t count = output_count(self);
    for (int64_t i = 0; i < count - 1; i++) {
        if (!set_progress(self, output_at(self, i), i + 1))
            return false;
    }
    fdl_progress_drop(&self->shared);
    fdl_progress_drop(&self->before);
    self->before = fdl_progress_retain(self->input->after);
    return count == 0 || set_progress(self, output_at(self, count - 1), 0);
}

/* Turns what the expander emitted into the sample's items. False when out of memory. */
static bool finish_sample(expanding *self)
{
    fdl_item *result = self->result;
    if (result->outcome == FDL_LIVE)
        check_output_count(self);
    while (result->outcome != FDL_LIVE && output_count(self) > 0)
        fdl_item_clear(fdl_chunk_item(self->outputs, --self->outputs->count));
    const fdl_row_tickets *rows = original_rows(self);
    /* A sample without outputs still needs an item, which reports its faults and is counted. */
    if (!(rows ? restore_rows(self, rows) : derive_tickets(self)) || !set_all_progress(self) ||
        !fill_up(self, 1, FDL_DROPPED))
        return false;

    fdl_item *first = output_at(self, 0);
    first->final = result->final;
    first->faults = result->faults;
    result->faults = NULL;
    for (int64_t i = 0; i < self->outputs_done && self->outputs_done < output_count(self); i++) {
        fdl_item_clear(output_at(self, i));
        output_at(self, i)->outcome = FDL_DROPPED;
    }
    self->outputs_done = 0;
    return true;
}

static bool expand(expanding *self, const fdl_stage_plan *from, fdl_item *input, bool timed)
{
    self->input = input;
    self->first = self->outputs->count;
    fdl_worker_begin_item(self->worker, self->result);
    fdl_item_inherit(self->result, input, true);
    fdl_worker_load(self->worker, from, input);
    reset_columns(self);
    fdl_worker_process(self->worker, self->result, timed);
    const bool finished = finish_sample(self);
    fdl_item_clear(self->result);
    return finished;
}

int64_t fdl_expansion_run(const fdl_claim *claim, fdl_worker *worker)
{
    fdl_expansion *start = &claim->to->expansion;
    const fdl_stage_plan *stage = worker->stage;
    expanding self = {
        .emitter = {emit},
        .worker = worker,
        .op = stage->expander,
        .input_columns = claim->from->stage->output,
        .result = fdl_buffer_new(worker->sample.pool, fdl_item_size(stage->output->count)),
        .outputs_done = start->outputs_done,
        .before = fdl_progress_take(&start->before),
        .shared = {.pass = claim->from->pass},
    };
    worker->sample.emitter = &self.emitter;
    const double expected = 1.25 * start->outputs_per_sample * (double)claim->count;
    bool has_memory = self.result && grow(&self, 16 + (int64_t)FDL_MIN(expected, 65536));
    int64_t done = 0;
    for (; done < claim->count && self.bytes <= claim->max_bytes; done++) {
        fdl_item *input = fdl_chunk_item(claim->from, claim->first + done);
        has_memory = has_memory && expand(&self, claim->from->stage, input, done == 0);
        fdl_item_drop_values(input);
        /* The last input keeps its progress for now, since a remainder would start from it. */
        if (done > 0)
            fdl_item_clear(fdl_chunk_item(claim->from, claim->first + done - 1));
    }
    worker->sample.emitter = NULL;
    fdl_progress_drop(&self.shared);
    fdl_progress_drop(&self.before);
    fdl_buffer_release(self.result);
    if (has_memory)
        start->outputs = self.outputs;
    else if (self.outputs)
        fdl_chunk_free(self.outputs);
    return done;
}

static fdl_item *last_input(const fdl_claim *claim, int64_t samples)
{
    return fdl_chunk_item(claim->from, claim->first + samples - 1);
}

void fdl_expansion_claim_locked(fdl_stage *stage, const fdl_claim *claim)
{
    fdl_expansion *next = &stage->expansion;
    if (claim->count > 0) {
        claim->to->expansion = *next;
        next->before = fdl_progress_retain(last_input(claim, claim->count)->after);
        next->outputs_done = 0;
    }
    if (claim->to->ending == FDL_ENDS_PASS) {
        fdl_progress_drop(&next->before);
        next->before = fdl_progress_retain(claim->from->after);
        next->outputs_done = 0;
    }
}

void fdl_expansion_split_locked(const fdl_claim *claim, int64_t samples, fdl_chunk *remainder)
{
    remainder->expansion.before = fdl_progress_retain(last_input(claim, samples)->after);
}

void fdl_expansion_finish_locked(fdl_stage *stage, fdl_claim *claim, int64_t done)
{
    fdl_chunk *placeholder = claim->to, *outputs = placeholder->expansion.outputs;
    if (done > 0)
        fdl_item_clear(last_input(claim, done));
    if (!outputs) {
        placeholder->count = 0;
        fdl_tree_stop_for_memory_locked(stage->tree);
        return;
    }
    if (done > 0)
        stage->expansion.outputs_per_sample = (double)outputs->count / (double)done;
    void *unused = placeholder->items;
    placeholder->items = outputs->items;
    placeholder->count = outputs->count;
    outputs->items = unused;
    outputs->count = 0;
    placeholder->expansion.outputs = NULL;
    fdl_tree_discard_locked(stage->tree, outputs);
}
