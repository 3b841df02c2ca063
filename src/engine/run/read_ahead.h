/* Lets sources read the records of a claim's next samples together, before those samples go through
 * the stage one by one. A system call for each small record would cost more than all other work. */
#ifndef FDL_ENGINE_RUN_READ_AHEAD_H
#define FDL_ENGINE_RUN_READ_AHEAD_H

#include "engine/run/chunk.h"
#include "engine/run/worker.h"

/* Whether any source of the stage can read ahead. */
bool fdl_stage_reads_ahead(const fdl_plan *plan, const fdl_stage_plan *stage);

/* Reads ahead from the claim's sample `first`, and returns the sample at which to call again. It
 * overwrites the resolver's tickets, and frees what the last call read. */
int64_t fdl_read_ahead(fdl_worker *worker, const fdl_claim *claim, int64_t first);

#endif
