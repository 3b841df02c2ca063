#include "engine/run/row_group.h"

#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "engine/run/collate.h"

/* Limits for operators that have both functions. Outside them, `run` is as fast or faster. */
enum {
    MIN_OPTIONAL_ROWS = 8,
    MAX_OPTIONAL_ROW_BYTES = 2048, /* larger rows would leave the CPU's cache between operators */
    OPTIONAL_GROUP_BYTES = 256 << 10,
    /* `run` pays for each value. So the two sizes above are for this many columns, and grow in
     * proportion for more. */
    USUAL_COLUMNS = 8,
};

enum {
    /* A group with this many rows, or this many bytes that can be written in place, is worth ending
     * where its batch ends. */
    MIN_ROWS_TO_END_AT_BATCH = 256,
    MIN_BYTES_TO_END_AT_BATCH = 64 << 10,
    MAX_IDLE_BYTES = 8 << 20,
};

#define ROW_BYTES_DECAY 0.995 /* with each claim, so that groups are tried again now and then */

/* Whether the two operators are run on the same samples. */
static bool see_same_samples(const fdl_operator *first, const fdl_operator *later)
{
    return first->node.branch == later->node.branch &&
           first->planned.cached_by == later->planned.cached_by;
}

/* Whether a group can go through the whole stage, and then be stored column by column. */
static bool can_store_columns(const fdl_plan *plan, const fdl_stage_plan *stage)
{
    for (int i = stage->first_run; i < stage->end_run; i++) {
        if (!plan->runs[i]->chunks.run)
            return false;
    }
    return stage->batcher && stage->input_count == 0 && !stage->sparse &&
           !stage->records_row_tickets;
}

bool fdl_row_group_limits_itself(const fdl_plan *plan, const fdl_stage_plan *stage)
{
    for (int i = stage->first_run; i < stage->end_run; i++) {
        if (fdl_operator_is_users(plan->runs[i]))
            return false;
    }
    return can_store_columns(plan, stage);
}

static bool takes_stream_chunks(const fdl_plan *plan, const fdl_stage_plan *stage)
{
    return plan->runs[stage->first_run]->as_source->streams_chunks;
}

bool fdl_row_group_init(fdl_worker *worker)
{
    const fdl_stage_plan *stage = worker->stage;
    fdl_row_group *group = &worker->group;
    if (stage->first_run == stage->end_run || stage->sequencer ||
        (fdl_stage_reads_stream(stage) && !takes_stream_chunks(worker->plan, stage)))
        return true;

    fdl_operator *const *runs = worker->plan->runs + stage->first_run;
    const int total = stage->end_run - stage->first_run;
    /* The first `capable` operators can take a group, and the first `required` must get one. */
    int capable = 0, required = 0;
    for (; capable < total && runs[capable]->chunks.run && see_same_samples(runs[0], runs[capable]);
         capable++)
        required = runs[capable]->chunks.required ? capable + 1 : required;
    group->stores_columns = capable == total && can_store_columns(worker->plan, stage);
    group->all_have_run = required == 0;
    group->run_count =
        group->stores_columns || (stage->packs && capable == total) ? total : required;
    if (group->all_have_run && stage->batcher && stage->batch_rows < MIN_OPTIONAL_ROWS)
        group->run_count = 0;
    /* A group would serve only the first of several sources, and reading ahead serves all. */
    if (group->run_count == 1 && stage->branching && runs[0]->as_source &&
        runs[0]->as_source->read_ahead_size > 0)
        group->run_count = 0;
    if (group->run_count == 0)
        return true;

    const int id_count = stage->rows.id_count;
    group->run_times = fdl_arena_zeroed(&worker->arena, (size_t)total, sizeof *group->run_times);
    group->input_places = fdl_arena_zeroed(&worker->arena, (size_t)id_count, sizeof(int));
    if (!group->run_times || !group->input_places)
        return false;
    memset(group->input_places, -1, (size_t)id_count * sizeof(int));
    const fdl_schema *input =
        stage->input_count > 0 ? worker->plan->stages[stage->inputs[0]].output : NULL;
    for (int i = 0; input && i < input->count; i++)
        group->input_places[input->ids[i]] = i;
    return true;
}

static double width_of(const fdl_stage_plan *stage)
{
    const int count = stage->packed ? stage->packed->count : stage->rows.count;
    return (double)FDL_MAX(count, USUAL_COLUMNS) / USUAL_COLUMNS;
}

bool fdl_row_group_is_worthwhile(fdl_row_group *group, int64_t samples)
{
    if (group->run_count == 0 || !group->all_have_run)
        return group->run_count > 0;
    group->row_bytes *= ROW_BYTES_DECAY;
    return samples >= MIN_OPTIONAL_ROWS && group->row_bytes <= MAX_OPTIONAL_ROW_BYTES;
}

static size_t fixed_row_bytes(const fdl_schema *rows)
{
    size_t size = 0;
    for (int i = 0; i < rows->count; i++)
        size += fdl_schema_at(rows, i)->fixed ? fdl_schema_at(rows, i)->size : 0;
    return size;
}

/* How many of the `left` samples the next group should have. */
static int64_t choose_count(const fdl_worker *worker, const fdl_claim *claim, int64_t left)
{
    const fdl_row_group *group = &worker->group;
    const fdl_stage_plan *stage = worker->stage;
    const double bytes = group->all_have_run ? OPTIONAL_GROUP_BYTES : (double)claim->max_bytes;
    const int64_t by_bytes = (int64_t)(bytes / (group->row_bytes + 1));
    const int64_t count =
        FDL_MIN(left, FDL_MAX(by_bytes, group->all_have_run ? MIN_OPTIONAL_ROWS : 1));
    const int64_t in_batch = stage->batch_rows - group->first_row;
    if (group->stores_columns && worker->gathered_count > 0 && group->first_row == 0 &&
        in_batch > count && in_batch <= FDL_MIN(left, 4 * by_bytes) && group->all_have_run)
        return in_batch; /* its gathered columns then need no second copy */
    if (!group->stores_columns || count <= in_batch || in_batch < stage->min_rows)
        return count;
    const bool varies = worker->gathered_count > 0;
    if (in_batch >= MIN_ROWS_TO_END_AT_BATCH || (group->all_have_run && !varies) ||
        (size_t)in_batch * fixed_row_bytes(&stage->rows) >= MIN_BYTES_TO_END_AT_BATCH)
        return in_batch;
    if (!varies || stage->min_rows > 0)
        return count;
    /* A few small batches. The claim can stop after them, if their rows have turned out large. */
    const int64_t more = FDL_MIN(count, MIN_ROWS_TO_END_AT_BATCH) - in_batch;
    return in_batch + more - more % stage->batch_rows;
}

/* Whether `op` gets the claim's sample `number`, and with which ticket. */
static bool gets_sample(fdl_worker *worker, const fdl_claim *claim, int64_t number,
                        const fdl_operator *op, fdl_ticket *ticket)
{
    const fdl_item *input = fdl_claim_input(claim, number);
    fdl_origin origin;
    if (!input)
        fdl_claim_origin(claim, worker->sampler, number, &origin);
    if (input && input->outcome != FDL_LIVE)
        return false;
    if (input && !worker->stage->branching)
        *ticket = input->ticket;
    else if (!fdl_worker_find_ticket(worker, input ? &input->origin : &origin, op->node.branch,
                                     ticket))
        return false;
    return ticket->source >= 0 && !fdl_operator_is_cached(op, ticket->record);
}

/* Gives a row to each sample that `op` gets. False when out of memory. */
static bool make_rows(fdl_worker *worker, const fdl_claim *claim, const fdl_operator *op)
{
    fdl_row_group *group = &worker->group;
    fdl_arena *arena = &group->arena;
    const size_t count = (size_t)group->count;
    const int id_count = worker->stage->rows.id_count;
    fdl_ticket *tickets = fdl_arena_alloc(arena, count * sizeof *tickets);
    int64_t *indices = fdl_arena_alloc(arena, count * sizeof *indices);
    const fdl_value **inputs = fdl_arena_alloc(arena, count * sizeof(const fdl_value *));
    fdl_column_state *by_id = fdl_arena_zeroed(arena, (size_t)id_count, sizeof *by_id);
    group->row_of_sample = fdl_arena_alloc(arena, count * sizeof *group->row_of_sample);
    group->columns = (fdl_columns){
        &worker->sample,
        arena,
        0,
        tickets,
        indices,
        claim->from ? inputs : NULL,
        group->input_places,
        .by_id = by_id,
        .id_count = id_count,
    };
    if (!tickets || !indices || !inputs || !by_id || !group->row_of_sample)
        return false;

    int64_t row = 0;
    if (fdl_stage_reads_stream(worker->stage)) {
        for (const int64_t first = claim->first + group->first; row < group->count; row++) {
            indices[row] = first + row;
            tickets[row] = (fdl_ticket){claim->to->pass, first + row, .source = op->id};
        }
        group->row_of_sample = NULL;
    } else if (!op->planned.cached_by &&
               fdl_claim_find_tickets(claim, worker->resolver, worker->stage->sampler, group->first,
                                      group->count, indices, tickets)) {
        row = group->count;
        group->row_of_sample = NULL;
    }
    for (int64_t i = 0; group->row_of_sample && i < (int64_t)count; i++) {
        const int64_t number = group->first + i;
        group->row_of_sample[i] = gets_sample(worker, claim, number, op, &tickets[row]) ? row : -1;
        if (group->row_of_sample[i] < 0)
            continue;
        indices[row] = op->batched ? -1 : tickets[row].record;
        inputs[row++] = claim->from ? fdl_claim_input(claim, number)->values : NULL;
    }
    group->columns.count = row;
    return true;
}

/* Samples that are not stored by columns finish the stage one by one, and only one of them is
 * timed. The group's times are then scaled to one row, to be comparable with that sample's. */
static void add_counts(fdl_worker *worker)
{
    const fdl_row_group *group = &worker->group;
    const int first = worker->stage->first_run;
    const int64_t rows = group->status == FDL_END ? 0 : group->columns.count,
                  scale = fdl_row_group_is_stored_by_columns(worker) ? 1 : FDL_MAX(rows, 1);
    for (int i = first; i < group->next_run; i++) {
        fdl_operator_counts *counts = fdl_worker_counts(worker, worker->plan->runs[i]->id);
        counts->samples += rows;
        if (group->timed)
            counts->timed_ns += FDL_DIVIDE_UP(group->run_times[i - first], scale);
    }
}

static void run_operators(fdl_worker *worker, const fdl_claim *claim)
{
    const fdl_stage_plan *stage = worker->stage;
    fdl_row_group *group = &worker->group;
    fdl_columns *columns = &group->columns;
    fdl_operator *const *runs = worker->plan->runs;
    worker->sample.op = runs[stage->first_run];
    fdl_arena_reset(&group->arena);
    const bool reads_stream = fdl_stage_reads_stream(stage); /* which may end before the middle */
    group->timed = reads_stream || (group->first <= claim->count / 2 &&
                                    claim->count / 2 < group->first + group->count);
    group->next_run = stage->first_run;
    group->status = FDL_OK;
    columns->count = 0;
    columns->in_batch = false;
    /* With no rows, each sample goes through the whole stage by itself. */
    if (fdl_sample_cancelled(&worker->sample) || !make_rows(worker, claim, worker->sample.op) ||
        columns->count == 0)
        return;

    columns->in_batch =
        columns->count == group->count && group->first_row + group->count <= stage->batch_rows;
    if (columns->in_batch)
        fdl_collate_set_output_slots(group->batch, &stage->rows, group->first_row,
                                     fdl_worker_row(worker, group->batch, group->first_row),
                                     worker->sample.output_slots);
    const int64_t rows = columns->count;
    /* The next operator must not see a bad or dropped row, so the group stops once it has one. */
    for (int i = 0; i < group->run_count && group->status == FDL_OK && !columns->marks; i++) {
        const int64_t before = group->timed ? fdl_worker_clock(worker) : 0;
        group->status = fdl_columns_run(columns, runs[group->next_run++], &group->error);
        group->run_times[i] = group->timed ? fdl_worker_clock(worker) - before : 0;
    }
    group->row_bytes =
        (double)group->arena.total / (double)rows / (group->all_have_run ? width_of(stage) : 1);
    if (reads_stream) /* its source may have had fewer rows */
        group->count = columns->count;
}

/* A failure other than a bad sample ends the run even if no row causes it alone. It is then
 * reported for the last of the smaller groups into which its rows were divided. */
static void report_unexplained_failure(fdl_row_group *group)
{
    if (group->unexplained.end == 0)
        return;
    if (group->status != FDL_OK || group->next_run < group->unexplained.next_run) {
        group->unexplained.end = 0; /* a row has failed alone, or may still do so by itself */
    } else if (group->first + group->count == group->unexplained.end) {
        group->unexplained.end = 0;
        group->next_run = group->unexplained.next_run;
        group->status = group->unexplained.status;
        group->error = group->unexplained.error;
        fdl_error_append(&group->error, " (in a call with several rows; no row fails alone)");
    }
}

/* A group that fails is halved until the row that fails is alone, so that the error does not depend
 * on where a claim ends. Then groups grow again. */
int64_t fdl_row_group_run(fdl_worker *worker, const fdl_claim *claim, int64_t first,
                          fdl_item *batch, int64_t batch_row)
{
    fdl_row_group *group = &worker->group;
    group->max_count = first == 0 ? claim->count : FDL_CLAMP(2 * group->max_count, 1, claim->count);
    group->unexplained.end = first == 0 ? 0 : group->unexplained.end;
    group->first = first;
    group->batch = batch;
    group->first_row = batch_row;
    for (;; group->max_count = group->count / 2) {
        const int64_t end = group->unexplained.end ? group->unexplained.end : claim->count;
        group->count = choose_count(worker, claim, FDL_MIN(end - first, group->max_count));
        run_operators(worker, claim);
        if (group->status == FDL_OK || group->columns.count == 1)
            break;
        if (group->status != FDL_ERROR_DATA) {
            group->unexplained.end = first + group->count;
            group->unexplained.next_run = group->next_run;
            group->unexplained.status = group->status;
            group->unexplained.error = group->error;
        }
    }
    report_unexplained_failure(group);
    add_counts(worker);
    return group->count;
}

void fdl_row_group_trim(fdl_row_group *group)
{
    if (group->arena.capacity > MAX_IDLE_BYTES)
        fdl_arena_free(&group->arena);
}
