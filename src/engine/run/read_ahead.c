#include "engine/run/read_ahead.h"

enum {
    MAX_RECORDS = 256,
    MAX_BYTES = 128 << 10, /* so that the records are still in the CPU's cache when they are used */
    MIN_SAMPLES = 4,
    HUGE_ARENA = 4 << 20,
};

bool fdl_stage_reads_ahead(const fdl_plan *plan, const fdl_stage_plan *stage)
{
    for (int i = stage->first_run; stage->sampler && i < stage->end_run; i++) {
        const fdl_operator *op = plan->runs[i];
        if (op->as_source && op->as_source->read_ahead_size > 0)
            return true;
    }
    return false;
}

/* The records that the next samples need, in the order in which the sources will ask for them. */
typedef struct record_list {
    fdl_ready_record *records;
    int count;
    size_t bytes;
} record_list;

static size_t read_ahead_size(const fdl_operator *op)
{
    const fdl_source *source = op->as_source;
    return source && source->prefetch_distance == 0 ? (size_t)source->read_ahead_size : 0;
}

static void add_record(record_list *list, const fdl_operator *op, int64_t record)
{
    const size_t size = read_ahead_size(op);
    if (size == 0 || list->count == MAX_RECORDS || fdl_operator_is_cached(op, record))
        return;
    list->records[list->count++] = (fdl_ready_record){record, NULL, op->id};
    list->bytes += size;
}

/* These two functions list the records from sample `first` on, and return where they stopped. */
static int64_t list_one_source(record_list *list, fdl_worker *worker, const fdl_claim *claim,
                               int64_t first)
{
    const fdl_operator *source = worker->plan->runs[worker->stage->first_run];
    const size_t size = read_ahead_size(source);
    if (size == 0)
        return claim->count;
    const int64_t count =
        FDL_MIN(claim->count - first, (int64_t)FDL_MIN(MAX_BYTES / size, MAX_RECORDS));
    int64_t records[MAX_RECORDS];
    fdl_ticket tickets[MAX_RECORDS];
    if (!fdl_claim_find_tickets(claim, worker->resolver, worker->stage->sampler, first, count,
                                records, tickets))
        return first;
    for (int64_t i = 0; i < count; i++)
        add_record(list, source, records[i]);
    return first + count;
}

static int64_t list_by_sample(record_list *list, fdl_worker *worker, const fdl_claim *claim,
                              int64_t first)
{
    const fdl_resolver *resolver = worker->resolver;
    int64_t end = first;
    for (; end < claim->count && list->count < MAX_RECORDS && list->bytes < MAX_BYTES; end++) {
        fdl_origin origin;
        fdl_claim_origin(claim, worker->sampler, end, &origin);
        if (!fdl_worker_find_ticket(worker, &origin, worker->stage->sampler->top->node.branch,
                                    &(fdl_ticket){0}))
            continue;
        for (int i = 0; i < resolver->branch_count; i++) {
            const int id = resolver->branches[i];
            if (id >= worker->stage->end_operator) /* that source runs in a later stage */
                break;
            add_record(list, &worker->plan->run.operators[id],
                       fdl_resolver_ticket(resolver, id)->record);
        }
    }
    return end;
}

/* Reads all the records that have the same source as the record at `first`. */
static void read_source(fdl_worker *worker, const record_list *list, int first, bool *done,
                        int64_t timed_samples)
{
    const fdl_operator *op = &worker->plan->run.operators[list->records[first].source];
    int64_t records[MAX_RECORDS];
    void *data[MAX_RECORDS];
    int places[MAX_RECORDS], count = 0;
    for (int i = first; i < list->count; i++) {
        if (list->records[i].source != op->id)
            continue;
        done[i] = true;
        places[count] = i;
        data[count] = NULL;
        records[count++] = list->records[i].record;
    }
    const int64_t before = timed_samples ? fdl_now() : 0;
    op->as_source->functions->read_ahead(op->state, records, count, &worker->read_ahead, data);
    if (timed_samples)
        fdl_worker_counts(worker, op->id)->timed_ns += (fdl_now() - before) / timed_samples;
    for (int i = 0; i < count; i++)
        list->records[places[i]].data = data[i];
}

/* The kernel pins each page that it gathers into, which adds a third to the copy. So a busy arena
 * gets a block that is large enough for huge pages, of which it touches only the first. */
static void reset_arena(fdl_arena *arena)
{
    if (arena->total >= MAX_BYTES / 2 && arena->capacity < HUGE_ARENA)
        fdl_arena_alloc(arena, HUGE_ARENA);
    fdl_arena_reset(arena);
}

int64_t fdl_read_ahead(fdl_worker *worker, const fdl_claim *claim, int64_t first)
{
    worker->sample.ready = worker->sample.ready_end = NULL;
    if (claim->count - first < MIN_SAMPLES)
        return claim->count;
    reset_arena(&worker->read_ahead);
    record_list list = {fdl_arena_alloc(&worker->read_ahead, MAX_RECORDS * sizeof *list.records)};
    if (!list.records)
        return claim->count;

    int64_t end = worker->stage->branching ? first : list_one_source(&list, worker, claim, first);
    if (end == first)
        end = list_by_sample(&list, worker, claim, first);
    /* One sample of each claim is timed, and gets its share of the time. */
    const bool timed = first <= claim->count / 2 && claim->count / 2 < end;
    bool done[MAX_RECORDS] = {false};
    for (int i = 0; i < list.count; i++) {
        if (!done[i])
            read_source(worker, &list, i, done, timed ? end - first : 0);
    }
    worker->sample.ready = list.records;
    worker->sample.ready_end = list.records + list.count;
    return end;
}
