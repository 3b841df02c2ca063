/* Running an expander, which turns each sample into any number of outputs.
 *
 * An expander has a stage to itself, with any number of workers. A claim reserves its slot in the
 * connector with a placeholder chunk, since the number of outputs is not known yet. The worker
 * collects the outputs in another chunk, whose items the placeholder then takes over.
 *
 * The progress after an output names a point in the input, and its `position` counts the outputs
 * that the next input sample has already given. A resumed run expands that one sample again, and
 * leaves out that many outputs. */
#ifndef FDL_ENGINE_RUN_EXPANSION_H
#define FDL_ENGINE_RUN_EXPANSION_H

#include "engine/state/progress.h"

struct fdl_claim;
struct fdl_stage;
struct fdl_worker;

/* Where a run of input samples begins. A stage has one for the samples that it will claim next,
 * and a placeholder has one for its own. */
typedef struct fdl_expansion {
    fdl_progress before;       /* the input's progress before the first of the samples */
    int64_t outputs_done;      /* by that sample, before the run was resumed */
    double outputs_per_sample; /* in the stage's last claim, by which to size the next chunk */
    struct fdl_chunk *outputs; /* a placeholder's; NULL until it is worked on, or memory ran out */
} fdl_expansion;

/* Gives a new claim its starting point. The input chunk must still have its progress. */
void fdl_expansion_claim_locked(struct fdl_stage *stage, const struct fdl_claim *claim);

/* Gives a starting point to the remainder that follows a claim's first `samples`. */
void fdl_expansion_split_locked(const struct fdl_claim *claim, int64_t samples,
                                struct fdl_chunk *remainder);

/* Expands the claimed samples, without the tree's lock. Returns how many it did, as
 * fdl_claim_run() does. */
int64_t fdl_expansion_run(const struct fdl_claim *claim, struct fdl_worker *worker);

/* Hands the outputs over to the placeholder, which is the claim's `to`. */
void fdl_expansion_finish_locked(struct fdl_stage *stage, struct fdl_claim *claim, int64_t done);

#endif
