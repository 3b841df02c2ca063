/* Explains what limits a run, and what would lift that limit. It works without the tuner. */
#ifndef FDL_AUTOTUNE_BOTTLENECK_H
#define FDL_AUTOTUNE_BOTTLENECK_H

#include "engine/plan/plan.h"
#include "engine/run/tree.h"

/* Adds the times, the bottleneck and the advice to a report that is otherwise complete. `seen`
 * covers the whole run. False when out of memory. */
bool fdl_bottleneck_report(const fdl_plan *plan, const fdl_observation *seen, bool tuned,
                           fdl_report *report, fdl_arena *arena);

#endif
