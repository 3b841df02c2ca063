/* Linking the selectors of a pipeline to each other, while its operators are described. */
#ifndef FDL_ENGINE_PLAN_SELECTORS_H
#define FDL_ENGINE_PLAN_SELECTORS_H

#include "engine/plan/plan.h"

/* Before a shard operator is opened: links it to the selector that it chooses from. */
fdl_status fdl_link_shard_operator(fdl_plan *plan, fdl_operator *op, fdl_error *error);

/* After a selector that is not a source has been opened: counts its positions, and works out what
 * else is known of its order. */
fdl_status fdl_finish_selector(fdl_operator *op, fdl_error *error);

#endif
