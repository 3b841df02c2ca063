/* The tuning policy: a function from observations to changes. It reads no clock and touches no
 * tree, so the same observations always give the same changes.
 *
 * Each tick it solves the model (model.h) for the costs since they last changed, and compares:
 *
 * - If the trainer waits and the model promises more, it jumps to the model's settings.
 * - It then measures whether each sample takes longer for it, as on a disk that was already
 *   busy. If so, it goes back to the workers that were of use, and measures that too.
 * - What the model does not need, it gives back, once it has seen enough of the trainer.
 *
 * It is free to act for a moment after the start, and after each change in a cost or in its share
 * of the machine. Otherwise it acts at most once in ten seconds, unless much is to be gained. */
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

/* NULL when out of memory, and taken when freeing. */
fdl_policy *fdl_policy_new(int stage_count);
void fdl_policy_free(fdl_policy *policy);

/* `seen` is what happened since the last call. Returns the number of `changes`, which has room for
 * one for each stage. */
int fdl_policy_decide(fdl_policy *policy, const fdl_observation *seen, fdl_change *changes);

/* As it was last solved; until then it wants all that there is. */
const fdl_model *fdl_policy_model(const fdl_policy *policy);

/* Whether it has had its moment to act, and has nothing left to confirm. */
bool fdl_policy_is_settled(const fdl_policy *policy);

#endif
