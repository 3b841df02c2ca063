/* What saving and restoring a state share. docs/ranks.md describes the format. */
#ifndef FDL_ENGINE_STATE_STATE_H
#define FDL_ENGINE_STATE_STATE_H

#include <jansson.h>

#include "engine/plan/plan.h"

#define FDL_STATE_VERSION 1

/* The next three functions give NULL when out of memory. */

/* The identities of the operators that decide the order. */
json_t *fdl_state_order(const fdl_plan *plan);

/* The size of each batch that is not part of an identity. */
json_t *fdl_state_batch_sizes(const fdl_plan *plan);

/* A hash of a state that has no checksum yet. */
json_t *fdl_state_checksum(const json_t *state);

/* Whether each rank has a state of its own. */
bool fdl_state_is_by_rank(const fdl_plan *plan);

/* Whether one sampler's slot tells what all ranks have delivered. If so, a run can resume with
 * another number of ranks or another batch size. */
bool fdl_state_is_elastic(const fdl_plan *plan);

/* Refuses a state that is damaged or does not fit the plan, and removes its checksum. `*reshaped`
 * says whether the ranks or batch sizes changed. */
fdl_status fdl_state_check(const fdl_plan *plan, json_t *state, bool *reshaped, fdl_error *error);

fdl_status fdl_state_fail_damaged(fdl_error *error);

#endif
