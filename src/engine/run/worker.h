/* Taking one sample through a stage's operators. Nothing here locks the tree or waits for it. */
#ifndef FDL_ENGINE_RUN_WORKER_H
#define FDL_ENGINE_RUN_WORKER_H

#include "core/clock.h"
#include "core/sample.h"
#include "engine/plan/plan.h"
#include "engine/run/branches.h"
#include "engine/run/item.h"
#include "engine/run/row_group.h"

/* What one operator did during the last claim. */
typedef struct fdl_tally {
    int64_t samples, lost; /* that it got, and that it failed on or dropped */
    int64_t probe_time;    /* on the one sample that was timed */
} fdl_tally;

/* One thread's state for one stage. */
typedef struct fdl_worker {
    const fdl_plan *plan;
    const fdl_stage_plan *stage;
    int gathered_count; /* values that a row of a batch keeps */
    fdl_sample sample;
    fdl_row_group group;
    fdl_router *router;
    struct {
        int64_t pass, index;
    } stream;             /* what the source would give next, if this reads a stream */
    int64_t holes;        /* that came to the stage during the last claim */
    fdl_tally *tallies;   /* see fdl_worker_tally() */
    fdl_branches_met met; /* the operators whose tallies may be above 0 */
    size_t kept_bytes;    /* in the buffers of the last claim's results, apart from batches' own */
    fdl_error error;
    fdl_arena arena;

    /* For engine/run/scratch.c, if it works in a tree. */
    struct fdl_stage *owner;
    const struct fdl_chunk *filling;
    int64_t waited_for_scratch; /* during the last claim, in nanoseconds */
} fdl_worker;

static inline fdl_tally *fdl_worker_tally(const fdl_worker *worker, int operator_id)
{
    return &worker->tallies[operator_id - worker->sample.first_operator];
}

/* A clock that stands still while the worker waits for scratch memory. */
static inline int64_t fdl_worker_clock(const fdl_worker *worker)
{
    return fdl_now() - worker->waited_for_scratch;
}

/* NULL when out of memory. */
fdl_worker *fdl_worker_new(const fdl_plan *plan, const fdl_stage_plan *stage, fdl_pool *pool,
                           const atomic_bool *stopped);

/* Takes NULL. */
void fdl_worker_free(fdl_worker *worker);

/* A sample goes through these steps in turn. First, its result is begun: as an item of its own, or
 * as a row of a batch. */
void fdl_worker_begin_item(fdl_worker *worker, fdl_item *item);
fdl_item *fdl_worker_begin_row(fdl_worker *worker, fdl_item *batch, int64_t row);

/* Then it gets the ticket of the item's origin, which may make it a hole or a failure; or the
 * values of an earlier stage's item, which must stay until the sample is done. */
void fdl_worker_locate(fdl_worker *worker, fdl_item *item);
void fdl_worker_load(fdl_worker *worker, const fdl_stage_plan *from, const fdl_item *input);

/* Then the operators run, unless it is a hole or a failure or the run has stopped. False if a
 * stream turned out to have ended. */
bool fdl_worker_process(fdl_worker *worker, fdl_item *item, bool timed);

/* The same for a sample that has a row in the worker's group, and so has been through the stage's
 * first operators. */
void fdl_worker_process_row(fdl_worker *worker, fdl_item *item, int64_t row, bool timed);

/* Finds the ticket that one branch of the stage's sampler has for a slot. False if the slot is
 * empty, or the search fails. */
bool fdl_worker_find_ticket(fdl_worker *worker, const fdl_origin *origin, int branch,
                            fdl_ticket *ticket);

/* Runs a source alone, and leaves its values in the sample, or why not in `error`. */
fdl_status fdl_worker_read(fdl_worker *worker, fdl_operator *source, int64_t record);

/* Brings a stream to where the item's origin is, by reading past what comes before. Returns whether
 * the stream may pause after that item. */
bool fdl_worker_seek(fdl_worker *worker, fdl_item *item);

#endif
