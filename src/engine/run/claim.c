#include "engine/run/claim.h"

#include "core/clock.h"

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

/* A claim stops only between batches of its own. One that shares a batch ends with that batch
 * anyway. */
static inline bool has_outgrown(const fdl_claim *claim, const fdl_worker *worker, const cursor *at)
{
    return worker->kept_bytes > claim->max_bytes && at->row == 0;
}

static int64_t run_items(const fdl_claim *claim, fdl_worker *worker)
{
    cursor at = {0, claim->first_row};
    for (int64_t i = 0; i < claim->count; i++) {
        fdl_item *input = fdl_chunk_item(claim->from, claim->first + i);
        fdl_item *item = begin_result(worker, claim->to, &at);
        fdl_item_inherit(item, input, true);
        item->after = fdl_progress_take(&input->after);
        if (worker->stage->branching && item->outcome == FDL_LIVE)
            fdl_worker_locate(worker, item);
        fdl_worker_load(worker, claim->from->stage, input);
        fdl_worker_process(worker, item, i == claim->count / 2);
        fdl_item_drop_values(input);
        if (has_outgrown(claim, worker, &at))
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

/* Tells the sources that ask for it of the records that will be claimed soon. */
static void read_ahead(const fdl_claim *claim, fdl_worker *worker)
{
    const fdl_sampler *sampler = worker->stage->sampler;
    const fdl_operator *operators = worker->plan->run.operators;
    int64_t distance = 0;
    for (int i = 0; i < worker->met.count; i++) {
        const fdl_operator_span span = worker->met.spans[i];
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
        if (!fdl_worker_foresee(worker, claim->to->pass, slot, &ticket))
            continue;
        for (int i = 0; i < worker->router->branch_count; i++) {
            const int id = worker->router->branches[i];
            const fdl_ticket *own = fdl_router_ticket(worker->router, id);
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
    /* With one source, a ticket is all there is to a position. So the next one is found a sample
     * early, and its record is in the cache by the time that it is read. */
    const fdl_operator *source = &worker->plan->run.operators[worker->stage->first_operator];
    const bool foresees =
        source->descriptor->prefetch && !worker->stage->branching && !claim->replay;
    bool foreseen = false;
    fdl_ticket next;
    cursor at = {0, claim->first_row};
    const int sampler = sampler_of(worker);
    const int64_t count = claim->count, timed = count / 2;
    for (int64_t i = 0; i < count; i++) {
        fdl_item *item = begin_ticket(claim, worker, &at, sampler, i);
        if (foreseen)
            item->ticket = next;
        else
            fdl_worker_locate(worker, item);
        foreseen = foresees && i + 1 < count &&
                   fdl_worker_foresee(worker, claim->to->pass, claim->first + i + 1, &next);
        if (foreseen)
            source->descriptor->prefetch(source->state, next.record);
        fdl_worker_process(worker, item, i == timed);
        if (has_outgrown(claim, worker, &at))
            return i + 1;
    }
    return claim->count;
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
        if (claim->stream_ended || (!claim->replay && (pause || has_outgrown(claim, worker, &at) ||
                                                       fdl_now() >= deadline)))
            break;
    }
    claim->count = claim->to->count = done;
}

int64_t fdl_claim_run(fdl_claim *claim, fdl_worker *worker, int64_t deadline)
{
    worker->kept_bytes = 0;
    if (claim->from)
        return run_items(claim, worker);
    if (fdl_stage_reads_stream(worker->stage)) {
        run_stream(claim, worker, deadline);
        return claim->count;
    }
    if (!claim->replay && !claim->resumed)
        read_ahead(claim, worker);
    return run_tickets(claim, worker);
}
