#include "engine/worker.h"

#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "engine/collate.h"

enum {
    MAX_REPLACEMENTS = 100, /* for one position; after that, the data is taken to be all bad */
};

fdl_worker *fdl_worker_new(const fdl_plan *plan, const fdl_stage_plan *stage, fdl_pool *pool,
                           const atomic_bool *stopped)
{
    fdl_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->plan = plan;
    worker->stage = stage;
    worker->gathered_count = fdl_collate_gathered_count(stage->rows);

    const size_t columns = (size_t)stage->rows->id_count, operators = (size_t)plan->operator_count;
    fdl_sample *sample = &worker->sample;
    sample->pool = pool;
    sample->stopped = stopped;
    sample->values = fdl_arena_zeroed(&worker->arena, columns, sizeof *sample->values);
    sample->outlets = fdl_arena_zeroed(&worker->arena, columns, sizeof *sample->outlets);
    sample->written = fdl_arena_zeroed(&worker->arena, columns, sizeof *sample->written);
    sample->locals = fdl_arena_zeroed(&worker->arena, operators, sizeof *sample->locals);
    worker->tallies = fdl_arena_zeroed(&worker->arena, operators, sizeof *worker->tallies);
    if (!sample->values || !sample->outlets || !sample->written || !sample->locals ||
        !worker->tallies) {
        fdl_worker_free(worker);
        return NULL;
    }
    for (size_t id = 0; id < columns; id++) {
        const fdl_field *field = &stage->rows->fields[id];
        sample->outlets[id].writer = field->column.name ? field->writer : -1;
    }
    return worker;
}

void fdl_worker_free(fdl_worker *worker)
{
    if (!worker)
        return;
    for (int id = 0; worker->sample.locals && id < worker->plan->operator_count; id++) {
        const fdl_descriptor *descriptor = &worker->plan->operators[id].descriptor;
        if (worker->sample.locals[id] && descriptor->free_local)
            descriptor->free_local(worker->sample.locals[id]);
    }
    fdl_arena_free(&worker->sample.scratch);
    fdl_arena_free(&worker->arena);
    free(worker);
}

static bool is_stream(const fdl_worker *worker, const fdl_operator *op)
{
    return op->id == 0 && worker->plan->positions == FDL_VARIES;
}

/* Runs the user's code, which is not trusted to write what it declared. */
static fdl_status run_checked(fdl_sample *sample, fdl_error *error)
{
    const fdl_operator *op = sample->op;
    const fdl_schema *schema = &op->schema;
    const int first_new = op->id == 0 ? 0 : op[-1].schema.id_count;
    const int index_column = op->id == 0 ? op->index_column : -1;
    for (int id = 0; id < schema->id_count; id++) {
        sample->written[id] = id == index_column;
        if (id >= first_new && id != index_column)
            sample->values[id].tensor.data = NULL;
    }
    sample->random.drawn = 0;
    error->message[0] = '\0';

    const fdl_status status = op->descriptor.run(op->state, sample, error);
    if (status != FDL_OK)
        return error->message[0] ? status : fdl_fail(error, status, "it failed with no message");
    for (int id = 0; id < schema->id_count; id++) {
        if (schema->fields[id].writer == op->id && !sample->written[id])
            return fdl_fail(error, FDL_ERROR_USAGE, "it did not write its column '%s'",
                            schema->fields[id].column.name);
    }
    return FDL_OK;
}

/* On failure, `sample.op` is the operator that failed and `error` says why. */
static inline fdl_status run_operators(fdl_worker *worker, int first_run, bool timed)
{
    fdl_sample *sample = &worker->sample;
    int64_t before = timed ? fdl_now() : 0;
    for (int i = first_run; i < worker->stage->end_run; i++) {
        fdl_operator *op = sample->op = worker->plan->runs[i];
        fdl_status status = op->checked ? run_checked(sample, &worker->error)
                                        : op->descriptor.run(op->state, sample, &worker->error);
        worker->tallies[op->id].samples++;
        if (timed) {
            const int64_t after = fdl_now();
            worker->tallies[op->id].probe_time += after - before;
            before = after;
        }
        if (sample->failure != FDL_OK) {
            status = sample->failure;
            worker->error = sample->cause;
            sample->failure = FDL_OK;
        }
        if (status != FDL_OK)
            return status;
    }
    return FDL_OK;
}

static inline void load_ticket(fdl_worker *worker, fdl_ticket ticket)
{
    fdl_value *index = &worker->sample.values[worker->plan->operators[0].index_column];
    worker->sample.ticket = ticket;
    index->small = (uint64_t)ticket.record;
    index->tensor.data = &index->small;
    index->tensor.dtype = FDL_INT64;
    index->tensor.ndim = 0;
    index->buffer = NULL;
}

static void load_item(fdl_worker *worker, const fdl_item *item)
{
    const fdl_schema *schema = worker->stage->input;
    worker->sample.ticket = item->ticket;
    for (int i = 0; i < schema->count; i++)
        worker->sample.values[schema->ids[i]] = item->values[i];
}

/* Applies `on_error` of the operator that just failed. */
static void record_fault(fdl_worker *worker, fdl_item *item, fdl_status status)
{
    const fdl_operator *op = worker->sample.op;
    fdl_error *error = &worker->error;
    fdl_on_error action = status == FDL_ERROR_DATA ? op->common.on_error : FDL_ON_ERROR_FAIL;
    if (action == FDL_ON_ERROR_REPLACE && item->ticket.replacements == MAX_REPLACEMENTS) {
        fdl_error_append(error, "; so were the %d records tried before it", MAX_REPLACEMENTS);
        action = FDL_ON_ERROR_FAIL;
    }
    if (status != FDL_ERROR_DATA && status != FDL_ERROR_SYSTEM) {
        if (status == FDL_END)
            fdl_fail(error, status, "only a stream may return FDL_END");
        status = FDL_ERROR_USAGE;
    }
    fdl_fail_within(error, status, "%s: ", fdl_plan_describe(worker->plan, &item->ticket).message);
    fdl_operator_blame(op, status, error);
    fdl_item_add_fault(item, status, action, error->message);
}

/* Makes the item a hole or a failure, or takes other records from the source up to this stage's
 * end until one gets there. */
static void recover(fdl_worker *worker, const fdl_pass *pass, fdl_item *item, fdl_status status)
{
    while (status != FDL_OK) {
        record_fault(worker, item, status);
        if (item->fate != FDL_LIVE)
            return;
        fdl_arena_reset(&worker->sample.scratch);
        fdl_pass_replace(pass, worker->plan, &item->ticket);
        load_ticket(worker, item->ticket);
        status = run_operators(worker, 0, false);
    }
}

/* Moves out of the stage whatever no operator wrote in place. */
static inline void store(fdl_worker *worker, fdl_item *item)
{
    const fdl_schema *schema = worker->stage->rows;
    const fdl_sample *sample = &worker->sample;
    for (int i = 0; i < schema->count; i++) {
        const int id = schema->ids[i];
        const fdl_outlet *outlet = &sample->outlets[id];
        const fdl_value *value = &sample->values[id];
        const size_t size = schema->fields[id].size;
        if (!outlet->row) {
            if (!fdl_value_keep(outlet->kept, value, sample->pool))
                item->fate = FDL_FAILED;
        } else if (size == sizeof(int64_t)) { /* labels and indices are not worth a call */
            memmove(outlet->row, value->tensor.data, sizeof(int64_t));
        } else if (value->tensor.data != outlet->row) {
            memmove(outlet->row, value->tensor.data, size);
        }
    }
}

/* Takes the loaded sample to `item`, at which the outlets point. False if its stream has ended. */
static inline bool process(fdl_worker *worker, const fdl_pass *pass, fdl_item *item, bool timed)
{
    if (fdl_sample_cancelled(&worker->sample))
        item->fate = FDL_HOLE;
    if (item->fate != FDL_LIVE)
        return true;

    const fdl_status status = run_operators(worker, worker->stage->first_run, timed);
    const bool ended = status == FDL_END && is_stream(worker, worker->sample.op);
    if (ended)
        item->fate = FDL_HOLE;
    else if (status != FDL_OK)
        recover(worker, pass, item, status);

    if (item->fate == FDL_LIVE) {
        const int64_t before = timed ? fdl_now() : 0;
        store(worker, item);
        if (timed)
            worker->tallies[worker->stage->end_operator - 1].probe_time += fdl_now() - before;
    }
    if (item->fate != FDL_LIVE)
        fdl_item_drop_values(item);
    fdl_arena_reset(&worker->sample.scratch);
    return !ended;
}

/* Where the next result goes in the output chunk. */
typedef struct cursor {
    int64_t item, row;
} cursor;

static inline fdl_item *begin_result(fdl_worker *worker, fdl_chunk *to, cursor *at,
                                     fdl_ticket ticket)
{
    const fdl_stage_plan *stage = worker->stage;
    const fdl_schema *schema = stage->rows;
    fdl_item *item = fdl_chunk_item(to, at->item);
    if (!stage->batcher) {
        fdl_item_init(item, ticket, schema->count);
        for (int i = 0; i < schema->count; i++)
            worker->sample.outlets[schema->ids[i]].kept = &item->values[i];
        at->item++;
        return item;
    }
    fdl_item *row = fdl_item_at(item->rows, worker->gathered_count, at->row);
    fdl_item_init(row, ticket, worker->gathered_count);
    fdl_collate_aim(item, schema, at->row, row, worker->sample.outlets);
    if (++at->row == stage->batch_rows)
        *at = (cursor){at->item + 1, 0};
    return row;
}

static void run_items(fdl_worker *worker, const fdl_claim *claim)
{
    cursor at = {0, claim->first_row};
    for (int64_t i = 0; i < claim->count; i++) {
        fdl_item *input = fdl_chunk_item(claim->from, claim->first + i);
        fdl_item *item = begin_result(worker, claim->to, &at, input->ticket);
        item->fate = input->fate;
        item->samples = input->samples;
        item->faults = input->faults;
        load_item(worker, input);
        process(worker, claim->to->pass, item, i == claim->count / 2);
        fdl_item_drop_values(input);
    }
}

static void run_tickets(fdl_worker *worker, const fdl_claim *claim)
{
    const fdl_operator *source = &worker->plan->operators[0];
    const fdl_pass *pass = claim->to->pass;
    cursor at = {0, claim->first_row};
    const int64_t distance = source->readahead.distance, end = claim->first + claim->count;
    for (int64_t ahead = claim->first == 0 ? 0 : claim->first + distance;
         distance > 0 && ahead < end + distance && ahead < worker->plan->tickets; ahead++)
        source->readahead.hint(source->state, fdl_pass_record(pass, ahead));
    int64_t next = fdl_pass_record(pass, claim->first);
    for (int64_t i = 0; i < claim->count; i++) {
        const fdl_ticket ticket = {pass->number, claim->first + i, next};
        if (i + 1 < claim->count) {
            next = fdl_pass_record(pass, ticket.position + 1);
            if (source->descriptor.prefetch)
                source->descriptor.prefetch(source->state, next);
        }
        load_ticket(worker, ticket);
        process(worker, pass, begin_result(worker, claim->to, &at, ticket), i == claim->count / 2);
    }
}

static void run_stream(fdl_worker *worker, fdl_claim *claim, int64_t deadline)
{
    const fdl_pass *pass = claim->to->pass;
    cursor at = {0};
    int64_t done = 0;
    do {
        const fdl_ticket ticket = {pass->number, claim->first + done, claim->first + done};
        fdl_item *item = begin_result(worker, claim->to, &at, ticket);
        load_ticket(worker, ticket);
        claim->stream_ended = !process(worker, pass, item, done == 0);
        done += !claim->stream_ended;
        if (claim->stream_ended || item->fate == FDL_FAILED)
            break;
    } while (done < claim->count && fdl_now() < deadline);
    claim->count = done;
}

void fdl_worker_run(fdl_worker *worker, fdl_claim *claim, int64_t deadline)
{
    memset(worker->tallies, 0, (size_t)worker->stage->end_operator * sizeof *worker->tallies);
    if (claim->from)
        run_items(worker, claim);
    else if (worker->plan->positions == FDL_VARIES)
        run_stream(worker, claim, deadline);
    else
        run_tickets(worker, claim);
}
