/* Taking claimed samples through a stage's operators. Nothing here locks or waits. */
#ifndef FDL_ENGINE_WORKER_H
#define FDL_ENGINE_WORKER_H

#include "core/sample.h"
#include "engine/chunk.h"

/* Neighbouring samples of one pass, and the place for their results. */
typedef struct fdl_claim {
    fdl_chunk *from; /* NULL when they are to be read from the source */
    int64_t first;   /* an item of `from`, or a position in the pass */
    int64_t count;
    fdl_chunk *to;
    int64_t first_row; /* where they go in the first batch of `to` */
    bool shared;       /* other claims fill other rows of that batch */
    bool stream_ended;
} fdl_claim;

/* What one operator did during the last claim. */
typedef struct fdl_tally {
    int64_t samples;
    int64_t probe_time; /* on the one sample that was timed */
} fdl_tally;

/* One thread's state for one stage. */
typedef struct fdl_worker {
    const fdl_plan *plan;
    const fdl_stage_plan *stage;
    int gathered_count; /* values that a row of a batch keeps */
    fdl_sample sample;
    fdl_tally *tallies; /* by operator id */
    fdl_error error;
    fdl_arena arena;
} fdl_worker;

/* NULL when out of memory. */
fdl_worker *fdl_worker_new(const fdl_plan *plan, const fdl_stage_plan *stage, fdl_pool *pool,
                           const atomic_bool *stopped);

/* Takes NULL. */
void fdl_worker_free(fdl_worker *worker);

/* Clears each claimed item and initialises its result, also once the run has stopped. From a
 * stream it may read fewer, because the stream ended or `deadline` passed, and lowers the count. */
void fdl_worker_run(fdl_worker *worker, fdl_claim *claim, int64_t deadline);

#endif
