/* Binding turns a pipeline as the user wrote it into a tree of operators with checked parameters.
 * The planner opens the operators later. */
#ifndef FDL_API_BIND_H
#define FDL_API_BIND_H

#include "api/pipeline.h"
#include "engine/plan/plan.h"

/* Adds the pipeline's operators to a plan that so far has only the run's settings. The operators
 * keep no pointers into the pipeline. The caller must free the plan even if this fails. */
fdl_status fdl_bind(const fdl_pipeline *pipeline, fdl_plan *plan, fdl_error *error);

#endif
