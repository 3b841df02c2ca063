/* Turning a pipeline as it was written into a tree of opened operators. */
#ifndef FDL_API_BIND_H
#define FDL_API_BIND_H

#include "api/pipeline.h"
#include "engine/plan/plan.h"

/* Gives a plan that has only its run's settings its operators, which keep nothing of the
 * pipeline's. The plan is to be freed also on failure. */
fdl_status fdl_bind(const fdl_pipeline *pipeline, fdl_plan *plan, fdl_error *error);

#endif
