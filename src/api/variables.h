/* A pipeline's variables: the values that the caller gave, and the defaults that its YAML has. */
#ifndef FDL_API_VARIABLES_H
#define FDL_API_VARIABLES_H

#include "api/pipeline.h"

/* The text that a word stands for, which may be made in `arena`. The pipeline must have passed
 * fdl_pipeline_check_variables(). NULL when out of memory. */
const char *fdl_word_value(const fdl_word *word, const fdl_variable *variables, fdl_arena *arena);

/* Adds the default that YAML gives as `written`, whose words lie in the pipeline's arena. A path
 * that begins with ./ or ../ starts from `folder`, which is absolute and has no links or final
 * slash; with NULL it stays as it is. */
fdl_status fdl_pipeline_add_default(fdl_pipeline *pipeline, const fdl_argument *written,
                                    const char *folder, fdl_error *error);

#endif
