/* The tuning policy: a function from observations to changes. It reads no clock and touches no
 * tree, so the same observations always give the same changes.
 *
 * At each tick the policy solves the model (model.h), using each cost as measured since that cost
 * last changed. It compares the result with the current settings:
 *
 * - If the trainer waits and the model promises more, the policy jumps to the model's settings.
 * - A *trial* follows. It measures whether each sample now takes longer, as on a disk that was
 *   already busy. If so, the policy goes back to the workers that were useful, and measures again.
 * - The policy removes workers and capacity that the model does not need, once it has observed the
 *   trainer for long enough.
 *
 * The policy may act freely for a short time after the start, after a cost has changed, and after
 * its share of the machine has changed. Otherwise it acts at most once in ten seconds, unless the
 * gain is large. */
#ifndef FDL_AUTOTUNE_POLICY_H
#define FDL_AUTOTUNE_POLICY_H

#include <feedline/request.h>

#include "autotune/model.h"

#define FDL_POLICY_TICK 0.1 /* the seconds that an observation should cover */

typedef struct fdl_policy fdl_policy;

typedef struct fdl_change {
    int stage;
    fdl_stage_settings from, to;
    char reason[256];
} fdl_change;

/* The first returns NULL when out of memory, and the second takes NULL. */
fdl_policy *fdl_policy_new(int stage_count);
void fdl_policy_free(fdl_policy *policy);

/* `seen` is what happened since the last call. `changes` must have capacity for one change for
 * each stage. Returns the number of changes. */
int fdl_policy_decide(fdl_policy *policy, const fdl_observation *seen, fdl_change *changes);

/* The model as it was last solved. Before the first tick, it wants all cores and all memory. */
const fdl_model *fdl_policy_model(const fdl_policy *policy);

/* Whether the policy's time to act freely is over, and no trial is running. */
bool fdl_policy_is_stable(const fdl_policy *policy);

#endif
