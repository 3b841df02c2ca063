#include "engine/run/claim.h"

#include "core/clock.h"
#include "engine/run/read_ahead.h"
#include "engine/run/row_group.h"

enum {
    FOUND_TICKETS = 128,
};

/* Where the next result goes in the output chunk. */
typedef struct cursor {
    int64_t item, row;
} cursor;

static inline fdl_item *begin_result(fdl_worker *worker, fdl_chunk *to, cursor *at)
{
    fdl_item *item = fdl_chunk_item(to, at->item);
    if (!worker->stage->batcher) {
        fdl_worker_begin_item(worker, item);
        at->item++;
        return item;
    }
    fdl_item *row = fdl_worker_begin_row(worker, item, at->row);
    if (++at->row == worker->stage->batch_rows)
        *at = (cursor){at->item + 1, 0};
    return row;
}

/* A claim stops early only between two batches. A claim that shares a batch with others never goes
 * past the end of that batch. */
static inline bool exceeds_max_bytes(const fdl_claim *claim, const fdl_worker *worker,
                                     const cursor *at)
{
    return worker->result_bytes > claim->max_bytes && at->row == 0;
}

static inline fdl_item *begin_slot(const fdl_claim *claim, fdl_worker *worker, cursor *at,
                                   int64_t number)
{
    fdl_item *item = begin_result(worker, claim->to, at);
    fdl_claim_origin(claim, worker->sampler, number, &item->origin);
    item->after = (fdl_progress){item->origin.pass, item->origin.slot + 1};
    item->combined = worker->plan->run.world;
    return item;
}

/* Begins the result of an item from the stage before. */
static inline fdl_item *begin_input(const fdl_claim *claim, fdl_worker *worker, cursor *at,
                                    fdl_item *input)
{
    fdl_item *item = begin_result(worker, claim->to, at);
    fdl_item_inherit(item, input, true);
    item->after = fdl_progress_take(&input->after);
    if (worker->stage->branching && item->outcome == FDL_LIVE)
        fdl_worker_locate(worker, item);
    fdl_worker_load(worker, claim->from->stage, input);
    return item;
}

/* Prefetches the records that will be claimed soon, from sources with a prefetch distance. */
static void prefetch_from_disk(const fdl_claim *claim, fdl_worker *worker)
{
    const fdl_sampler *sampler = worker->stage->sampler;
    const fdl_operator *operators = worker->plan->run.operators;
    int64_t distance = 0;
    for (int i = 0; i < worker->visited.count; i++) {
        const fdl_operator_range range = worker->visited.ranges[i];
        for (int id = FDL_MAX(range.first, sampler->top->node.first); id < range.end; id++) {
            const int own =
                operators[id].as_source ? operators[id].as_source->prefetch_distance : 0;
            distance = own > distance ? own : distance;
        }
    }
    const int64_t slots = fdl_sampler_schedule(sampler, claim->to->pass)->slots;
    const int64_t end = claim->first + claim->count + distance;
    fdl_ticket ticket;
    for (int64_t slot = claim->first == 0 ? 0 : claim->first + distance;
         distance > 0 && slot < end && (slot < slots || slots == FDL_ENDLESS); slot++) {
        if (!fdl_worker_find_ticket(worker, &(fdl_origin){claim->to->pass, slot},
                                    sampler->top->node.branch, &ticket))
            continue;
        for (int i = 0; i < worker->resolver->branch_count; i++) {
            const int id = worker->resolver->branches[i];
            const fdl_ticket *own = fdl_resolver_ticket(worker->resolver, id);
            if (own->source == id && operators[id].as_source &&
                operators[id].as_source->prefetch_distance > 0 &&
                !fdl_operator_is_cached(&operators[id], own->record))
                operators[id].as_source->functions->prefetch_from_disk(operators[id].state,
                                                                       own->record);
        }
    }
}

/* The tickets of a claim's next samples, which are quicker to find together. */
typedef struct found_tickets {
    int64_t end;
    bool are_known;
    fdl_ticket tickets[FOUND_TICKETS]; /* by the sample's number, modulo their count */
} found_tickets;

/* Gives the item its ticket. The next record is in the CPU's cache by the time that it is read. */
static inline void locate(const fdl_claim *claim, fdl_worker *worker, const fdl_operator *source,
                          found_tickets *found, int64_t number, fdl_item *item)
{
    if (number == found->end) {
        int64_t records[FOUND_TICKETS];
        found->end = FDL_MIN(number + FOUND_TICKETS, claim->count);
        found->are_known =
            !worker->visited.is_visited &&
            fdl_claim_find_tickets(claim, worker->resolver, worker->stage->sampler, number,
                                   found->end - number, records, found->tickets);
    }
    if (!found->are_known) {
        fdl_worker_locate(worker, item);
        return;
    }
    const fdl_ticket *ticket = &found->tickets[(uint64_t)number % FOUND_TICKETS];
    item->ticket = *ticket;
    const fdl_operator *cache = source->planned.cached_by;
    if (cache && cache->cache_prefetch(cache, ticket + 1, found->end - number - 1))
        return;
    if (source->descriptor->prefetch && number + 1 < found->end)
        source->descriptor->prefetch(source->state, ticket[1].record);
}

/* `has_inputs` is a constant, so that the compiler makes a lean loop for each case. */
static inline __attribute__((always_inline)) int64_t
run_samples(const fdl_claim *claim, fdl_worker *worker, bool has_inputs)
{
    const fdl_operator *source = &worker->plan->run.operators[worker->stage->first_operator];
    found_tickets found;
    found.end = 0;
    cursor at = {0, claim->first_row};
    const int64_t count = claim->count, timed = count / 2;
    int64_t read_end = !has_inputs && worker->reads_ahead ? 0 : count;
    for (int64_t i = 0; i < count; i++) {
        if (i == read_end)
            read_end = fdl_read_ahead(worker, claim, i);
        fdl_item *input = has_inputs ? fdl_chunk_item(claim->from, claim->first + i) : NULL;
        fdl_item *item =
            has_inputs ? begin_input(claim, worker, &at, input) : begin_slot(claim, worker, &at, i);
        if (!has_inputs)
            locate(claim, worker, source, &found, i, item);
        fdl_worker_process(worker, item, i == timed);
        if (has_inputs)
            fdl_item_drop_values(input);
        if (exceeds_max_bytes(claim, worker, &at))
            return i + 1;
    }
    return count;
}

static inline void skip_rows(const fdl_worker *worker, cursor *at, int64_t count)
{
    if ((at->row += count) == worker->stage->batch_rows)
        *at = (cursor){at->item + 1, 0};
}

static int64_t run_packed_rows(const fdl_claim *claim, fdl_worker *worker)
{
    cursor at = {0, claim->first_row};
    int64_t done = 0;
    while (done < claim->count && !exceeds_max_bytes(claim, worker, &at)) {
        const int64_t stored = fdl_row_group_store_packed(
            worker, claim, done, fdl_chunk_item(claim->to, at.item), at.row);
        skip_rows(worker, &at, stored);
        done += stored;
        if (stored == 0) /* an empty slot or a failure, which has no value */
            fdl_worker_process(
                worker, begin_input(claim, worker, &at, fdl_claim_input(claim, done++)), false);
    }
    return done;
}

/* Takes each sample of the worker's row group through what is left of the stage. */
static void finish_group(const fdl_claim *claim, fdl_worker *worker, cursor *at)
{
    const fdl_row_group *group = &worker->group;
    for (int64_t i = 0; i < group->count; i++) {
        const int64_t stored = fdl_row_group_store(worker, claim, i);
        if (stored > 0) {
            i += stored - 1;
            skip_rows(worker, at, stored);
            continue;
        }
        const int64_t number = group->first + i, row = fdl_row_group_row_of(group, i);
        fdl_item *input = fdl_claim_input(claim, number);
        fdl_item *item =
            input ? begin_input(claim, worker, at, input) : begin_slot(claim, worker, at, number);
        if (!input && row >= 0 && !worker->stage->branching)
            item->ticket = group->columns.tickets[row];
        else if (!input)
            fdl_worker_locate(worker, item);
        if (row >= 0)
            fdl_worker_process_row(worker, item, row, number == claim->count / 2);
        else
            fdl_worker_process(worker, item, number == claim->count / 2);
        if (input)
            fdl_item_drop_values(input);
    }
}

static int64_t run_groups(const fdl_claim *claim, fdl_worker *worker)
{
    cursor at = {0, claim->first_row};
    int64_t done = 0;
    while (done < claim->count && !exceeds_max_bytes(claim, worker, &at)) {
        done += fdl_row_group_run(worker, claim, done, fdl_chunk_item(claim->to, at.item), at.row);
        finish_group(claim, worker, &at);
    }
    fdl_row_group_trim(&worker->group);
    return done;
}

/* Reads a stream's next rows as a group, if it can. Returns their number. */
static int64_t run_stream_group(fdl_claim *claim, fdl_worker *worker, cursor *at, int64_t done)
{
    const fdl_row_group *group = &worker->group;
    const int64_t slot = claim->first + done;
    if (claim->replay || slot == 0 || worker->stream.pass != claim->to->pass ||
        worker->stream.index != slot || !fdl_row_group_is_worthwhile(&worker->group, claim->count))
        return 0;
    fdl_row_group_run(worker, claim, done, fdl_chunk_item(claim->to, at->item), at->row);
    claim->stream_ended = group->status != FDL_OK && group->status != FDL_ERROR_DATA;
    if (group->status == FDL_END || group->columns.count == 0)
        return 0;
    finish_group(claim, worker, at);
    worker->stream.index += group->count;
    return group->count;
}

/* A claim for batches stops only between two of them, or at the stream's end. */
static void run_stream(fdl_claim *claim, fdl_worker *worker, int64_t deadline)
{
    cursor at = {0};
    int64_t done = 0;
    while (done < claim->count) {
        const int64_t grouped = run_stream_group(claim, worker, &at, done);
        bool pause = false;
        done += grouped;
        if (grouped == 0 && !claim->stream_ended) {
            fdl_item *item = begin_slot(claim, worker, &at, done + claim->gaps);
            pause = fdl_worker_seek(worker, item);
            claim->gaps = claim->replay ? 0 : item->origin.slot - claim->first - done;
            const bool read = fdl_worker_process(worker, item, done == 0);
            done += read || claim->replay;
            claim->stream_ended = !claim->replay && (!read || item->outcome == FDL_FAILED);
        }
        if (claim->stream_ended || (!claim->replay && at.row == 0 &&
                                    (pause || exceeds_max_bytes(claim, worker, &at) ||
                                     (done >= claim->min_count && fdl_now() >= deadline))))
            break;
    }
    fdl_row_group_trim(&worker->group);
    fdl_chunk_shorten(claim->to, claim->count = done);
}

int64_t fdl_claim_run(fdl_claim *claim, fdl_worker *worker, int64_t deadline)
{
    worker->result_bytes = 0;
    worker->sample.ready = worker->sample.ready_end = NULL;
    if (fdl_stage_reads_stream(worker->stage)) {
        run_stream(claim, worker, deadline);
        return claim->count;
    }
    if (!claim->from && !claim->replay && !claim->is_remainder)
        prefetch_from_disk(claim, worker);
    if (worker->stage->unpacks)
        return run_packed_rows(claim, worker);
    if (fdl_row_group_is_worthwhile(&worker->group, claim->count))
        return run_groups(claim, worker);
    return claim->from ? run_samples(claim, worker, true) : run_samples(claim, worker, false);
}
