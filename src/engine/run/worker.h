/* Takes one sample through a stage's operators. Nothing here takes the tree's lock. */
#ifndef FDL_ENGINE_RUN_WORKER_H
#define FDL_ENGINE_RUN_WORKER_H

#include "core/clock.h"
#include "core/columns.h"
#include "engine/plan/plan.h"
#include "engine/run/branches.h"
#include "engine/run/collate.h"
#include "engine/run/item.h"

/* What one operator did during the last claim. */
typedef struct fdl_operator_counts {
    int64_t samples, lost; /* the samples that it got, and those that it failed on or dropped */
    int64_t timed_ns;      /* its time on the one sample or row group that was timed */
} fdl_operator_counts;

/* The samples that a worker takes through its first operators at once; see row_group.h. */
typedef struct fdl_row_group {
    /* These follow from the stage, and never change. */
    int run_count;       /* how many of the stage's first operators take a group; 0 for no groups */
    bool all_have_run;   /* they all have `run` too, so groups are used only where faster */
    bool stores_columns; /* a group can be stored column by column */
    int *input_places;   /* see fdl_columns */
    int64_t *run_times;  /* of each of those operators, on the last group that was timed */

    double row_bytes;  /* the working memory that each row of the last group took */
    int64_t max_count; /* for the claim's next group; it is lowered after a failure */
    /* A failure of several rows that was not a bad sample, while smaller groups look for its row.
     */
    struct {
        int64_t end; /* where those rows end among the claim's samples; 0 without such a failure */
        int next_run;
        fdl_status status;
        fdl_error error;
    } unexplained;

    /* These describe the current group. */
    fdl_arena arena;
    int64_t first, count; /* its samples, among the claim's */
    fdl_item *batch;      /* that the first goes to, if the stage makes batches */
    int64_t first_row;    /* in that batch */
    bool timed;
    int64_t *row_of_sample; /* -1 for no row; NULL if each sample has the row of its number */
    fdl_columns columns;
    int next_run;      /* in the plan's `runs`: the first operator that has not had the group */
    fdl_status status; /* a failure of all rows, which `error` describes */
    fdl_error error;
} fdl_row_group;

/* One thread's state for one stage. */
typedef struct fdl_worker {
    const fdl_plan *plan;
    const fdl_stage_plan *stage;
    int sampler;        /* the index of the stage's sampler in the plan, if it has one */
    int gathered_count; /* the columns without a fixed size, which each row of a batch holds */
    /* Each sample goes through all operators, and those are built in and have `run`. */
    bool runs_directly;
    bool reads_ahead;     /* see read_ahead.h */
    fdl_arena read_ahead; /* holds those records */
    fdl_sample sample;
    fdl_row_group group;
    fdl_resolver *resolver;
    struct {
        int64_t pass, index;
    } stream;                     /* the next record of the stream, if the stage reads one */
    int64_t empty_slots;          /* samples of the last claim that arrived empty or failed */
    fdl_operator_counts *counts;  /* see fdl_worker_counts() */
    fdl_visited_branches visited; /* the operators whose counts may be above 0 */
    size_t result_bytes; /* in the last claim's results, not counting the batches' own memory */
    fdl_error error;
    fdl_arena arena;

    /* For engine/run/scratch.c. These are unset in a worker that only hashes records. */
    struct fdl_stage *owner;
    const struct fdl_chunk *filling;
    int64_t waited_for_scratch; /* during the last claim, in nanoseconds */
} fdl_worker;

static inline fdl_operator_counts *fdl_worker_counts(const fdl_worker *worker, int operator_id)
{
    return &worker->counts[operator_id - worker->sample.first_operator];
}

/* A clock that stands still while the worker waits for scratch memory. */
static inline int64_t fdl_worker_clock(const fdl_worker *worker)
{
    return fdl_now() - worker->waited_for_scratch;
}

/* NULL when out of memory. */
fdl_worker *fdl_worker_new(const fdl_plan *plan, const fdl_stage_plan *stage, fdl_pool *pool,
                           const atomic_bool *stopped);

/* Accepts NULL. */
void fdl_worker_free(fdl_worker *worker);

/* The item of a batch's row. All rows of the claim's earlier batches must be done. */
static inline fdl_item *fdl_worker_row(const fdl_worker *worker, fdl_item *batch, int64_t row)
{
    if (!batch->rows)
        fdl_collate_pass_rows_on(batch, worker->plan, worker->stage, worker->sample.pool);
    return fdl_item_at(batch->rows, worker->gathered_count, row);
}

/* A sample goes through three steps. Step 1 initialises its result, which is an item of its own or
 * a row of a batch. */
void fdl_worker_begin_item(fdl_worker *worker, fdl_item *item);
fdl_item *fdl_worker_begin_row(fdl_worker *worker, fdl_item *batch, int64_t row);

/* Step 2 gives the sample its input. fdl_worker_locate() finds the ticket for the item's origin,
 * and may make the item an empty slot or a failure. fdl_worker_load() borrows the values of an
 * earlier stage's item, which must stay valid until the sample is done. */
void fdl_worker_locate(fdl_worker *worker, fdl_item *item);
void fdl_worker_load(fdl_worker *worker, const fdl_stage_plan *from, const fdl_item *input);

/* Step 3 runs the operators, unless the item is an empty slot or a failure, or the run has stopped.
 * False if the stage's stream has ended. */
bool fdl_worker_process(fdl_worker *worker, fdl_item *item, bool timed);

/* Step 3 for a sample that has a row in the worker's group, and so has been through the stage's
 * first operators. */
void fdl_worker_process_row(fdl_worker *worker, fdl_item *item, int64_t row, bool timed);

/* Step 3 for a sample on which the operator `sample.op` has failed, as `error` describes. */
void fdl_worker_handle_failure(fdl_worker *worker, fdl_item *item, fdl_status status);

/* Finds the ticket that one branch of the stage's sampler has for a slot. False if the slot is
 * empty, or the search fails. */
bool fdl_worker_find_ticket(fdl_worker *worker, const fdl_origin *origin, int branch,
                            fdl_ticket *ticket);

/* Adds `error` to the item's faults, with the operator and the sample that it is about. */
void fdl_worker_add_fault(const fdl_worker *worker, fdl_item *item, const fdl_operator *op,
                          const fdl_ticket *ticket, fdl_status status, fdl_on_error action,
                          fdl_error *error);

/* Runs only a source. Its values are left in the worker's sample, or its failure in the worker's
 * `error`. */
fdl_status fdl_worker_read(fdl_worker *worker, fdl_operator *source, int64_t record);

/* Moves a stream to the item's origin. A stream that cannot seek reads and discards the earlier
 * records. Returns whether the record after this item may be slow to arrive. */
bool fdl_worker_seek(fdl_worker *worker, fdl_item *item);

#endif
