#include "engine/run/worker.h"

#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "engine/run/collate.h"
#include "engine/run/packed_rows.h"
#include "ops/image/device_decode.h"

enum {
    MAX_REPLACEMENTS = 100, /* for one slot; after that, all the data is assumed to be bad */
};

static bool can_run_directly(const fdl_plan *plan, const fdl_stage_plan *stage)
{
    for (int i = stage->first_run; i < stage->end_run; i++) {
        if (fdl_operator_is_users(plan->runs[i]) || plan->runs[i]->chunks.required)
            return false;
    }
    return !stage->sparse && !stage->packs;
}

fdl_worker *fdl_worker_new(const fdl_plan *plan, const fdl_stage_plan *stage, fdl_pool *pool,
                           const atomic_bool *stopped)
{
    fdl_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->plan = plan;
    worker->stage = stage;
    worker->sampler = stage->sampler ? (int)(stage->sampler - plan->samplers) : 0;
    worker->runs_directly = can_run_directly(plan, stage);
    worker->gathered_count = fdl_collate_gathered_count(&stage->rows);
    const int first = worker->sample.first_operator = fdl_stage_lowest_operator(stage);
    worker->resolver = fdl_resolver_new(plan->task_lists, first,
                                        stage->sampler ? stage->sampler->top->id + 1 : first);

    const size_t columns = (size_t)stage->rows.id_count,
                 operators = (size_t)(stage->end_operator - first);
    fdl_sample *sample = &worker->sample;
    sample->pool = pool;
    sample->pinned.pool = plan->device_choice.upload_blocks;
    sample->stopped = stopped;
    sample->values = fdl_arena_zeroed(&worker->arena, columns, sizeof *sample->values);
    sample->output_slots = fdl_arena_zeroed(&worker->arena, columns, sizeof *sample->output_slots);
    sample->written = fdl_arena_zeroed(&worker->arena, columns, sizeof *sample->written);
    sample->locals = fdl_arena_zeroed(&worker->arena, operators, sizeof *sample->locals);
    worker->counts = fdl_arena_zeroed(&worker->arena, operators, sizeof *worker->counts);
    if (!sample->values || !sample->output_slots || !sample->written || !sample->locals ||
        !worker->counts || !worker->resolver ||
        !fdl_visited_branches_init(&worker->visited, stage, &worker->arena)) {
        fdl_worker_free(worker);
        return NULL;
    }
    for (size_t id = 0; id < columns; id++) {
        const fdl_field *field = &stage->rows.fields[id];
        sample->output_slots[id].writer = field->column.name ? field->writer : -1;
        sample->output_slots[id].pool =
            stage->batcher ? pool : fdl_stage_column_pool(stage, (int)id, pool);
    }
    return worker;
}

void fdl_worker_free(fdl_worker *worker)
{
    if (!worker)
        return;
    const int first = worker->sample.first_operator;
    for (int id = first; worker->sample.locals && id < worker->stage->end_operator; id++) {
        const fdl_operator *op = &worker->plan->run.operators[id];
        if (worker->sample.locals[id - first] && op->free_local)
            op->free_local(worker->sample.locals[id - first]);
    }
    fdl_resolver_free(worker->resolver);
    fdl_block_writer_free(&worker->sample.pinned);
    fdl_arena_free(&worker->sample.scratch);
    fdl_arena_free(&worker->group.arena);
    fdl_arena_free(&worker->read_ahead);
    fdl_arena_free(&worker->arena);
    free(worker);
}

/* In a sparse stage, a column may get no data: it belongs to a branch that the sample does not go
 * through, or a cache will supply it. So the previous sample's data must not remain. */
static inline void clear_sparse_values(fdl_worker *worker)
{
    for (int id = 0; worker->stage->sparse && id < worker->stage->rows.id_count; id++)
        worker->sample.values[id].tensor.data = NULL;
}

void fdl_worker_begin_item(fdl_worker *worker, fdl_item *item)
{
    const fdl_schema *schema = worker->stage->output;
    fdl_item_init(item, schema->count);
    for (int i = 0; !worker->stage->batcher && i < schema->count; i++) {
        worker->sample.output_slots[schema->ids[i]].kept = &item->values[i];
        worker->sample.output_slots[schema->ids[i]].used = false;
    }
    clear_sparse_values(worker);
}

fdl_item *fdl_worker_begin_row(fdl_worker *worker, fdl_item *batch, int64_t row)
{
    fdl_item *item = fdl_worker_row(worker, batch, row);
    fdl_item_init(item, worker->gathered_count);
    fdl_collate_set_output_slots(batch, &worker->stage->rows, row, item,
                                 worker->sample.output_slots);
    clear_sparse_values(worker);
    return item;
}

/* Sets the resolver's tickets for a slot. Returns FDL_END for an empty slot. */
static inline fdl_status resolve(fdl_worker *worker, const fdl_origin *origin)
{
    const fdl_sampler *sampler = worker->stage->sampler;
    const fdl_schedule *schedule = fdl_sampler_schedule(sampler, origin->pass);
    fdl_lookup lookup = {origin->pass, origin->slot, .replacements = origin->replacements};
    if (schedule->size &&
        (lookup.position = fdl_sampler_position(sampler, schedule, origin->slot)) < 0)
        return FDL_END;
    return fdl_resolve_position(worker->resolver, sampler->top, &lookup, &worker->error);
}

bool fdl_worker_find_ticket(fdl_worker *worker, const fdl_origin *origin, int branch,
                            fdl_ticket *ticket)
{
    const bool found = resolve(worker, origin) == FDL_OK;
    *ticket = *fdl_resolver_ticket(worker->resolver, branch);
    return found;
}

void fdl_worker_locate(fdl_worker *worker, fdl_item *item)
{
    const fdl_status status = resolve(worker, &item->origin);
    item->ticket = *fdl_resolver_ticket(worker->resolver, worker->stage->sampler->top->node.branch);
    if (worker->visited.is_visited)
        fdl_visited_branches_add(&worker->visited, worker->resolver, worker->stage);
    if (status == FDL_END) {
        item->outcome = FDL_EMPTY_SLOT;
    } else if (status != FDL_OK) {
        fdl_operator_blame(worker->resolver->failed, status, &worker->error);
        fdl_item_add_fault(item, &item->ticket, status, FDL_ON_ERROR_FAIL, worker->error.message);
    }
}

void fdl_worker_load(fdl_worker *worker, const fdl_stage_plan *from, const fdl_item *input)
{
    for (int i = 0; i < input->value_count; i++)
        worker->sample.values[from->output->ids[i]] = input->values[i];
}

/* Runs the user's code, which is not trusted to write what it declared. */
static fdl_status run_checked(fdl_sample *sample, fdl_error *error)
{
    const fdl_operator *op = sample->op;
    const fdl_schema *schema = &op->schema;
    const int first_new = op->node.first_new_column;
    const int index_column = op->input_count == 0 ? op->as_source->index_column : -1;
    for (int id = 0; id < schema->id_count; id++) {
        sample->written[id] = id == index_column;
        if (id >= first_new && id != index_column)
            sample->values[id].tensor.data = NULL;
    }
    sample->random.drawn = 0;
    error->message[0] = '\0';

    const fdl_status status = op->descriptor->run(op->state, sample, error);
    if (status != FDL_OK || sample->dropped || op->as_expander)
        return status;
    return fdl_sample_check_written(sample, error);
}

/* `directly` is a constant, so the compiler leaves out what such a worker never needs. */
static inline __attribute__((always_inline)) fdl_status
run_operator(fdl_worker *worker, fdl_operator *op, bool directly)
{
    fdl_sample *sample = &worker->sample;
    sample->op = op;
    if (!directly && op->chunks.required)
        return fdl_columns_run_on_sample(sample, &worker->error);
    if (op->input_count == 0) {
        fdl_value *index = &sample->values[op->as_source->index_column];
        index->small.number = (uint64_t)sample->ticket.record;
        index->tensor.data = &index->small;
        index->tensor.dtype = FDL_INT64;
        index->tensor.ndim = 0;
        index->buffer = NULL;
    }
    const fdl_status status = !directly && fdl_operator_is_users(op)
                                  ? run_checked(sample, &worker->error)
                                  : op->descriptor->run(op->state, sample, &worker->error);
    if (status == FDL_OK && sample->failure == FDL_OK)
        return FDL_OK;
    return fdl_sample_outcome(sample, status, &worker->error);
}

/* The next operator to run after a branch that the sample skips, as an index into the plan's
 * `runs`. */
static int next_run_in_branch(const fdl_worker *worker, const fdl_operator *op)
{
    const fdl_resolver *resolver = worker->resolver;
    for (int i = 0; i < resolver->branch_count; i++) {
        if (resolver->branches[i] > op->id)
            return worker->plan->run.operators[resolver->branches[i]].planned.runs_before;
    }
    return worker->stage->end_run;
}

/* On failure, the sample has the operator and the ticket that failed, and `error` says why. */
static fdl_status run_operators(fdl_worker *worker, const fdl_item *item, int first_run, bool timed)
{
    const fdl_stage_plan *stage = worker->stage;
    int64_t before = timed ? fdl_worker_clock(worker) : 0;
    /* A cache is asked once for all the operators that it covers. */
    const fdl_operator *last_cache = NULL;
    bool cache_hit = false;
    worker->sample.dropped = false;
    for (int i = first_run; i < stage->end_run; i++) {
        fdl_operator *op = worker->plan->runs[i];
        if (stage->branching || i == first_run) {
            const bool in_branch = stage->branching && op->last_selector;
            worker->sample.ticket =
                in_branch ? *fdl_resolver_ticket(worker->resolver, op->node.branch) : item->ticket;
            if (worker->sample.ticket.source < 0) {
                i = next_run_in_branch(worker, op) - 1;
                continue;
            }
        }
        if (op->planned.cached_by && op->planned.cached_by != last_cache) {
            last_cache = op->planned.cached_by;
            cache_hit = fdl_operator_is_cached(op, worker->sample.ticket.record);
        }
        if (op->planned.cached_by && cache_hit)
            continue;
        const fdl_status status = run_operator(worker, op, false);
        fdl_worker_counts(worker, op->id)->samples += status != FDL_END;
        if (timed) {
            const int64_t after = fdl_worker_clock(worker);
            fdl_worker_counts(worker, op->id)->timed_ns += after - before;
            before = after;
        }
        if (status != FDL_OK)
            return status;
    }
    if (stage->packs && !worker->sample.dropped)
        return fdl_packed_row_make(&worker->sample, stage->packed, NULL, 0, &worker->error);
    return FDL_OK;
}

/* The same for an untimed sample of a worker with `runs_directly`. Every instruction counts. */
static inline fdl_status run_operators_directly(fdl_worker *worker, const fdl_item *item)
{
    fdl_operator *const *run = worker->plan->runs + worker->stage->first_run;
    fdl_operator *const *const end = worker->plan->runs + worker->stage->end_run;
    worker->sample.dropped = false;
    worker->sample.ticket = item->ticket;
    fdl_status status = FDL_OK;
    for (; run < end && status == FDL_OK; run++) {
        status = run_operator(worker, *run, true);
        fdl_worker_counts(worker, (*run)->id)->samples += status != FDL_END;
    }
    return status;
}

void fdl_worker_add_fault(const fdl_worker *worker, fdl_item *item, const fdl_operator *op,
                          const fdl_ticket *ticket, fdl_status status, fdl_on_error action,
                          fdl_error *error)
{
    fdl_fail_within(error, status, "%s: ", fdl_plan_describe(worker->plan, ticket).chars);
    fdl_operator_blame(op, status, error);
    fdl_item_add_fault(item, ticket, status, action, error->message);
}

/* Applies `on_error` of the operator that just failed. */
static void record_fault(fdl_worker *worker, fdl_item *item, fdl_status status)
{
    const fdl_sample *sample = &worker->sample;
    fdl_error *error = &worker->error;
    fdl_worker_counts(worker, sample->op->id)->lost++;
    fdl_on_error action =
        status == FDL_ERROR_DATA ? sample->op->common.on_error : FDL_ON_ERROR_FAIL;
    if (action == FDL_ON_ERROR_REPLACE && item->origin.replacements == MAX_REPLACEMENTS) {
        fdl_error_append(error, ". The %d records tried before it were bad too", MAX_REPLACEMENTS);
        action = FDL_ON_ERROR_FAIL;
    }
    if (status != FDL_ERROR_DATA && status != FDL_ERROR_SYSTEM) {
        if (status == FDL_END)
            fdl_fail(error, status, "only a stream may return FDL_END");
        status = FDL_ERROR_USAGE;
    }
    fdl_worker_add_fault(worker, item, sample->op, &sample->ticket, status, action, error);
}

/* Makes the item an empty slot or a failure. With `on_error: replace`, it instead takes other
 * records from the source to the end of this stage, until one of them succeeds. */
static void handle_failure(fdl_worker *worker, fdl_item *item, fdl_status status)
{
    while (status != FDL_OK) {
        status = fdl_late_fault_take_over(&worker->sample, status, &worker->error);
        record_fault(worker, item, status);
        if (item->outcome != FDL_LIVE)
            return;
        fdl_arena_reset(&worker->sample.scratch);
        clear_sparse_values(worker);
        item->origin.replacements++;
        fdl_worker_locate(worker, item);
        if (item->outcome != FDL_LIVE)
            return;
        status = run_operators(worker, item, worker->stage->sampler->first_run, false);
    }
}

/* Copies into the stage's output each value that no operator has written there directly. */
static inline void store(fdl_worker *worker, fdl_item *item)
{
    const fdl_schema *schema = &worker->stage->rows;
    const fdl_sample *sample = &worker->sample;
    for (int i = 0; i < schema->count; i++) {
        const int id = schema->ids[i];
        const fdl_output_slot *output_slot = &sample->output_slots[id];
        const fdl_value *value = &sample->values[id];
        const size_t size = schema->fields[id].size;
        if (!value->tensor.data) {
            /* A later stage may write the value, when it replaces the sample. */
            output_slot->kept->tensor = (fdl_tensor){0};
        } else if (!output_slot->row) {
            if (!fdl_value_keep(output_slot->kept, value, output_slot->pool))
                item->outcome = FDL_FAILED;
            if (output_slot->kept->buffer)
                worker->result_bytes += fdl_buffer_size(output_slot->kept->buffer);
        } else if (size == sizeof(int64_t)) {
            /* A constant size avoids a call for labels and indices. */
            memmove(output_slot->row, value->tensor.data, sizeof(int64_t));
        } else if (value->tensor.data != output_slot->row) {
            memmove(output_slot->row, value->tensor.data, size);
        }
    }
}

/* False if no operator is to see the item. */
static inline bool needs_work(fdl_worker *worker, fdl_item *item)
{
    if (atomic_load_explicit(worker->sample.stopped, memory_order_relaxed))
        item->outcome = FDL_EMPTY_SLOT;
    worker->empty_slots += item->outcome != FDL_LIVE;
    return item->outcome == FDL_LIVE;
}

/* Finishes a sample whose operators have ended with `status`. False if a stream has ended. */
static inline __attribute__((always_inline)) bool
store_or_discard(fdl_worker *worker, fdl_item *item, fdl_status status, bool timed)
{
    const bool ended = status == FDL_END && fdl_stage_reads_stream(worker->stage);
    if (status != FDL_OK && !ended)
        handle_failure(worker, item, status);
    /* A record that replaces a bad one may be dropped too. */
    if (ended || (worker->sample.dropped && item->outcome == FDL_LIVE)) {
        item->outcome = FDL_DROPPED;
        fdl_worker_counts(worker, worker->sample.op->id)->lost += !ended;
    }

    if (item->outcome == FDL_LIVE) {
        const int64_t before = timed ? fdl_now() : 0;
        store(worker, item);
        if (timed)
            fdl_worker_counts(worker, worker->stage->end_operator - 1)->timed_ns +=
                fdl_now() - before;
    }
    if (item->outcome != FDL_LIVE)
        fdl_item_drop_values(item);
    fdl_arena_reset(&worker->sample.scratch);
    fdl_block_writer_end_sample(&worker->sample.pinned);
    worker->sample.unchecked = NULL;
    return !ended;
}

void fdl_worker_handle_failure(fdl_worker *worker, fdl_item *item, fdl_status status)
{
    store_or_discard(worker, item, status, false);
    fdl_sample_flush_counts(&worker->sample); /* the claim may have been committed already */
}

bool fdl_worker_process(fdl_worker *worker, fdl_item *item, bool timed)
{
    if (!needs_work(worker, item))
        return true;
    const fdl_status status = worker->runs_directly && !timed
                                  ? run_operators_directly(worker, item)
                                  : run_operators(worker, item, worker->stage->first_run, timed);
    return store_or_discard(worker, item, status, timed);
}

void fdl_worker_process_row(fdl_worker *worker, fdl_item *item, int64_t row, bool timed)
{
    if (!needs_work(worker, item))
        return;
    const fdl_row_group *group = &worker->group;
    fdl_sample *sample = &worker->sample;
    sample->op = worker->plan->runs[group->next_run - 1];
    sample->ticket = group->columns.tickets[row];
    fdl_status status = group->status;
    const bool packs = worker->stage->packs && group->next_run == worker->stage->end_run;
    if (status == FDL_OK)
        status = (packs ? fdl_columns_load_outcome : fdl_columns_load_row)(&group->columns, row,
                                                                           &worker->error);
    else
        worker->error = group->error;
    if (status == FDL_OK && !sample->dropped)
        status = packs ? fdl_packed_row_make(sample, worker->stage->packed, &group->columns, row,
                                             &worker->error)
                       : run_operators(worker, item, group->next_run, timed);
    store_or_discard(worker, item, status, timed);
}

fdl_status fdl_worker_read(fdl_worker *worker, fdl_operator *source, int64_t record)
{
    for (int id = 0; id < source->schema.id_count; id++)
        worker->sample.output_slots[id].writer = -1;
    worker->sample.needs_all_columns = true;
    worker->sample.ticket = (fdl_ticket){.record = record, .source = source->id};
    return run_operator(worker, source, false);
}

bool fdl_worker_seek(fdl_worker *worker, fdl_item *item)
{
    fdl_sample *sample = &worker->sample;
    fdl_operator *source = worker->plan->runs[worker->stage->first_run];
    fdl_origin *origin = &item->origin;
    if (source->as_source->functions->seek) {
        bool pause;
        const int64_t record =
            source->as_source->functions->seek(source->state, origin->pass, &origin->slot, &pause);
        item->ticket = (fdl_ticket){origin->pass, record, .source = source->id};
        item->after.position = origin->slot + 1;
        return pause;
    }
    if (worker->stream.pass != origin->pass || worker->stream.index > origin->slot)
        worker->stream.index = 0;
    fdl_status status = FDL_OK;
    while (worker->stream.index < origin->slot && !fdl_sample_cancelled(sample) &&
           (status == FDL_OK ||
            (status == FDL_ERROR_DATA && source->common.on_error == FDL_ON_ERROR_SKIP))) {
        sample->ticket = (fdl_ticket){origin->pass, worker->stream.index++, .source = source->id};
        status = run_operator(worker, source, false);
        fdl_item_drop_values(item);
        fdl_arena_reset(&sample->scratch);
    }
    if (status == FDL_END)
        fdl_error_set(&worker->error, "the stream has ended, but went on when the state was saved");
    if (status != FDL_OK &&
        (status != FDL_ERROR_DATA || source->common.on_error != FDL_ON_ERROR_SKIP))
        record_fault(worker, item, status == FDL_END ? FDL_ERROR_USAGE : status);

    item->ticket = (fdl_ticket){origin->pass, origin->slot, .source = source->id};
    worker->stream.pass = origin->pass;
    worker->stream.index = origin->slot + 1;
    return false;
}
