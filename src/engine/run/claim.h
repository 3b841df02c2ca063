/* Works through the samples of a claim, without the tree's lock. */
#ifndef FDL_ENGINE_RUN_CLAIM_H
#define FDL_ENGINE_RUN_CLAIM_H

#include "engine/run/chunk.h"
#include "engine/run/worker.h"

/* Neighbouring samples, and the place for their results. */
typedef struct fdl_claim {
    /* The samples are items of `from`, or entries of `replay`, or else slots of the pass of `to`.
     */
    fdl_chunk *from;
    const fdl_origin *replay;
    int64_t first, count;
    fdl_chunk *to;
    int64_t first_row; /* where the results start in the first batch of `to` */
    bool shared;       /* other claims fill other rows of that batch */
    bool resumed;      /* this is the remainder of an earlier claim */
    bool stream_ended;
    int64_t gaps;     /* the slots among the claimed ones for which a stream had no record */
    size_t max_bytes; /* the limit for results that vary in size */
} fdl_claim;

/* Clears each claimed item and initialises its result, even after the run has stopped.
 *
 * From a stream it may read fewer samples than were claimed, and then lowers the claim's count.
 * That happens when the stream ends, when `deadline` passes, or when the next record may be slow to
 * arrive.
 *
 * Returns how many samples were done. That is less than the count if the results exceeded
 * `max_bytes`. The remaining samples are then untouched. */
int64_t fdl_claim_run(fdl_claim *claim, fdl_worker *worker, int64_t deadline);

#endif
