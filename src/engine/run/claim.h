/* Working through claimed samples, without the tree's lock. */
#ifndef FDL_ENGINE_RUN_CLAIM_H
#define FDL_ENGINE_RUN_CLAIM_H

#include "engine/run/chunk.h"
#include "engine/run/worker.h"

/* Neighbouring samples, and the place for their results. */
typedef struct fdl_claim {
    /* They are items of `from`, or entries of `replay`, or else slots of the pass of `to`. */
    fdl_chunk *from;
    const fdl_origin *replay;
    int64_t first, count;
    fdl_chunk *to;
    int64_t first_row; /* where they go in the first batch of `to` */
    bool shared;       /* other claims fill other rows of that batch */
    bool resumed;      /* it is the remainder of an earlier claim */
    bool stream_ended;
    int64_t gaps;     /* the slots among them that a stream passed over */
    size_t max_bytes; /* of results that vary in size */
} fdl_claim;

/* Clears each claimed item and initialises its result, also once the run has stopped. From a
 * stream it may read fewer, and lowers the count: the stream ended, `deadline` passed, or what it
 * has read would be held up by a pause. Returns how many samples it did. That is less than the
 * count if the results outgrew `max_bytes`, and the rest are then untouched. */
int64_t fdl_claim_run(fdl_claim *claim, fdl_worker *worker, int64_t deadline);

#endif
