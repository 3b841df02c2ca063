/* Works through the samples of a claim, without the tree's lock. */
#ifndef FDL_ENGINE_RUN_CLAIM_H
#define FDL_ENGINE_RUN_CLAIM_H

#include "engine/run/chunk.h"
#include "engine/run/worker.h"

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
