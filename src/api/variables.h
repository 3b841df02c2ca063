/* A pipeline's variables. Their values come from the caller, or from defaults in the YAML file. */
#ifndef FDL_API_VARIABLES_H
#define FDL_API_VARIABLES_H

#include "api/pipeline.h"

/* The value of `scalar` after substituting its variable, if it has one. The result may be allocated
 * in `arena`, and is NULL when out of memory. The pipeline must have passed
 * fdl_pipeline_check_variables(). */
const char *fdl_scalar_value(const fdl_scalar *scalar, const fdl_variable *variables,
                             fdl_arena *arena);

/* Adds a variable's default from a YAML file. `definition` holds the name and the value, and must
 * be allocated in the pipeline's arena.
 *
 * A path that begins with ./ or ../ is resolved against `folder`, which must be absolute, with no
 * links and no final slash. If `folder` is NULL, such paths are left unchanged. */
fdl_status fdl_pipeline_add_default(fdl_pipeline *pipeline, const fdl_argument *definition,
                                    const char *folder, fdl_error *error);

#endif
