/* The planner turns operators into a plan, in three steps: describe, plan and start. */
#ifndef FDL_ENGINE_PLAN_PLANNER_H
#define FDL_ENGINE_PLAN_PLANNER_H

#include "engine/plan/plan.h"

/* Takes a plan that has its options, and a run whose operators are bound and linked. */
fdl_status fdl_plan_make(fdl_plan *plan, fdl_error *error);

#endif
