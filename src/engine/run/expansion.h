/* Running an expander, which turns each sample into any number of outputs.
 *
 * An expander has a stage to itself, with any number of workers. A claim reserves its slot in the
 * connector as usual, and the worker enlarges the chunk as the outputs come.
 *
 * The progress after an output names a point in the input, and its `position` counts the outputs
 * that the next input sample has already given. A resumed run expands that one sample again, and
 * leaves out that many outputs. The input's `taken` is a checksum of that sample, by which
 * the resumed run makes sure that it has the same sample.
 *
 * In a replay (see sequence.h), a sample gives only the outputs that later operators held. */
#ifndef FDL_ENGINE_RUN_EXPANSION_H
#define FDL_ENGINE_RUN_EXPANSION_H

#include "engine/run/stage.h"

/* Goes on from a saved progress. `held` is empty unless the input begins with a replay. */
void fdl_expansion_restore(fdl_stage *stage, fdl_progress progress, fdl_origin_list held);

/* Gives a new claim its starting point. The input chunk must still have its progress. */
void fdl_expansion_claim_locked(fdl_stage *stage, const fdl_claim *claim);

/* Gives a starting point to the remainder that follows a claim's first `samples`. */
void fdl_expansion_split_locked(const fdl_claim *claim, int64_t samples, fdl_chunk *remainder);

/* Expands the claimed samples, without the tree's lock. Returns how many it did, as
 * fdl_claim_run() does. */
int64_t fdl_expansion_run(const fdl_claim *claim, fdl_worker *worker);

/* Sets the count of the claim's chunk, which so far was that of the input samples. */
void fdl_expansion_finish_locked(fdl_stage *stage, fdl_claim *claim, int64_t done);

#endif
