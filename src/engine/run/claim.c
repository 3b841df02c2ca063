#include "engine/run/claim.h"

#include "core/clock.h"
#include "engine/run/row_group.h"

/* Where the next result goes in the output chunk. */
typedef struct cursor {
    int64_t item, row;
} cursor;

static int sampler_of(const fdl_worker *worker)
{
    return (int)(worker->stage->sampler - worker->plan->samplers);
}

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

static int64_t run_items(const fdl_claim *claim, fdl_worker *worker)
{
    cursor at = {0, claim->first_row};
    for (int64_t i = 0; i < claim->count; i++) {
        fdl_item *input = fdl_chunk_item(claim->from, claim->first + i);
        fdl_worker_process(worker, begin_input(claim, worker, &at, input), i == claim->count / 2);
        fdl_item_drop_values(input);
        if (exceeds_max_bytes(claim, worker, &at))
            return i + 1;
    }
    return claim->count;
}

static inline fdl_item *begin_ticket(const fdl_claim *claim, fdl_worker *worker, cursor *at,
                                     int sampler, int64_t i)
{
    fdl_item *item = begin_result(worker, claim->to, at);
    item->origin = claim->replay ? claim->replay[claim->first + i]
                                 : (fdl_origin){claim->to->pass, claim->first + i, sampler};
    item->after = (fdl_progress){item->origin.pass, item->origin.slot + 1};
    item->combined = worker->plan->run.world;
    return item;
}

static inline bool find_ticket(const fdl_claim *claim, fdl_worker *worker, int64_t slot,
                               fdl_ticket *ticket)
{
    return fdl_worker_find_ticket(worker, &(fdl_origin){claim->to->pass, slot},
                                  worker->stage->sampler->top->node.branch, ticket);
}

/* Prefetches the records that will be claimed soon, for the sources that have a prefetch distance.
 */
static void prefetch_from_disk(const fdl_claim *claim, fdl_worker *worker)
{
    const fdl_sampler *sampler = worker->stage->sampler;
    const fdl_operator *operators = worker->plan->run.operators;
    int64_t distance = 0;
    for (int i = 0; i < worker->visited.count; i++) {
        const fdl_operator_span span = worker->visited.spans[i];
        for (int id = FDL_MAX(span.first, sampler->top->node.first); id < span.end; id++) {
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
        if (!find_ticket(claim, worker, slot, &ticket))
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

static int64_t run_tickets(const fdl_claim *claim, fdl_worker *worker)
{
    /* With one source, a position resolves to just one ticket. So the next ticket can be found one
     * sample early, and its record is in the CPU's cache by the time that it is read. */
    const fdl_operator *source = &worker->plan->run.operators[worker->stage->first_operator];
    const bool prefetches =
        source->descriptor->prefetch && !worker->stage->branching && !claim->replay;
    bool next_is_known = false;
    fdl_ticket next;
    cursor at = {0, claim->first_row};
    const int sampler = sampler_of(worker);
    const int64_t count = claim->count, timed = count / 2;
    for (int64_t i = 0; i < count; i++) {
        fdl_item *item = begin_ticket(claim, worker, &at, sampler, i);
        if (next_is_known)
            item->ticket = next;
        else
            fdl_worker_locate(worker, item);
        next_is_known =
            prefetches && i + 1 < count && find_ticket(claim, worker, claim->first + i + 1, &next);
        if (next_is_known)
            source->descriptor->prefetch(source->state, next.record);
        fdl_worker_process(worker, item, i == timed);
        if (exceeds_max_bytes(claim, worker, &at))
            return i + 1;
    }
    return claim->count;
}

/* The `count` samples of a claim from its sample `first` on, whose results start at `at`. */
static fdl_group_samples group_samples(const fdl_claim *claim, const fdl_worker *worker,
                                       const cursor *at, int64_t first, int64_t count)
{
    const fdl_stage_plan *stage = worker->stage;
    const bool in_one_batch = stage->batcher && at->row + count <= stage->batch_rows;
    return (fdl_group_samples){
        count,
        claim->from ? fdl_chunk_item(claim->from, claim->first + first) : NULL,
        claim->replay ? &claim->replay[claim->first + first] : NULL,
        {claim->to->pass, claim->first + first, claim->from ? 0 : sampler_of(worker)},
        in_one_batch ? fdl_chunk_item(claim->to, at->item) : NULL,
        at->row,
        .timed = first <= claim->count / 2 && claim->count / 2 < first + count,
    };
}

/* Takes the claim's sample `i` through what is left of the stage. `row` is its row in the worker's
 * group, or -1. */
static void finish_sample(const fdl_claim *claim, fdl_worker *worker, cursor *at, int64_t i,
                          int64_t row)
{
    fdl_item *input = claim->from ? fdl_chunk_item(claim->from, claim->first + i) : NULL;
    fdl_item *item = input ? begin_input(claim, worker, at, input)
                           : begin_ticket(claim, worker, at, sampler_of(worker), i);
    if (!input && row >= 0 && !worker->stage->branching)
        item->ticket = worker->group.chunk.tickets[row];
    else if (!input)
        fdl_worker_locate(worker, item);
    if (row >= 0)
        fdl_worker_process_row(worker, item, row, i == claim->count / 2);
    else
        fdl_worker_process(worker, item, i == claim->count / 2);
    if (input)
        fdl_item_drop_values(input);
}

/* The group starts at the claim's sample `first`. */
static void finish_group(const fdl_claim *claim, fdl_worker *worker, cursor *at, int64_t first,
                         const fdl_group_samples *samples)
{
    for (int64_t i = 0; i < samples->count;) {
        const int64_t stored = fdl_row_group_store(worker, samples, i);
        if (stored == 0)
            finish_sample(claim, worker, at, first + i, fdl_row_group_row_of(&worker->group, i));
        else if ((at->row += stored) == worker->stage->batch_rows)
            *at = (cursor){at->item + 1, 0};
        i += stored > 0 ? stored : 1;
    }
}

/* A group with an unknown bad row is halved until that row is alone. Then groups grow again. */
static int64_t run_groups(const fdl_claim *claim, fdl_worker *worker)
{
    cursor at = {0, claim->first_row};
    int64_t done = 0, limit = claim->count;
    while (done < claim->count && !exceeds_max_bytes(claim, worker, &at)) {
        const int64_t count =
            fdl_row_group_next_size(worker, FDL_MIN(claim->count - done, limit), at.row);
        const fdl_group_samples samples = group_samples(claim, worker, &at, done, count);
        if (!fdl_row_group_run(worker, &samples)) {
            limit = count / 2;
            continue;
        }
        finish_group(claim, worker, &at, done, &samples);
        done += count;
        limit = FDL_MIN(2 * limit, claim->count);
    }
    fdl_row_group_trim(&worker->group);
    return done;
}

static void run_stream(fdl_claim *claim, fdl_worker *worker, int64_t deadline)
{
    cursor at = {0};
    int64_t done = 0;
    while (done < claim->count) {
        fdl_item *item = begin_ticket(claim, worker, &at, sampler_of(worker), done + claim->gaps);
        const bool pause = fdl_worker_seek(worker, item);
        claim->gaps = claim->replay ? 0 : item->origin.slot - claim->first - done;
        const bool read = fdl_worker_process(worker, item, done == 0);
        done += read || claim->replay;
        claim->stream_ended = !claim->replay && (!read || item->outcome == FDL_FAILED);
        if (claim->stream_ended ||
            (!claim->replay && (pause || exceeds_max_bytes(claim, worker, &at) ||
                                (done >= worker->stage->min_rows && fdl_now() >= deadline))))
            break;
    }
    claim->count = claim->to->count = done;
}

int64_t fdl_claim_run(fdl_claim *claim, fdl_worker *worker, int64_t deadline)
{
    worker->result_bytes = 0;
    if (fdl_stage_reads_stream(worker->stage)) {
        run_stream(claim, worker, deadline);
        return claim->count;
    }
    if (!claim->from && !claim->replay && !claim->resumed)
        prefetch_from_disk(claim, worker);
    if (fdl_row_group_suits(&worker->group, claim->count))
        return run_groups(claim, worker);
    return claim->from ? run_items(claim, worker) : run_tickets(claim, worker);
}
