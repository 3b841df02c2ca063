/* Explaining why a path could not be read, by looking at what lies there. This runs only after a
 * failure, so it costs a working pipeline nothing. */
#ifndef FDL_OPS_SOURCES_PATH_HINTS_H
#define FDL_OPS_SOURCES_PATH_HINTS_H

#include "core/operator.h"

/* Improves the message of a failure to read `path` with the source of this name. A file in a format
 * that no source reads is named for what it is, in place of the message. Data for another source,
 * or data one folder further down, is mentioned after it. */
void fdl_explain_path(const char *source, const char *path, fdl_error *error);

/* Does that for a built-in source that failed to open, if its first parameter is a path. */
void fdl_explain_source_failure(const fdl_operator *op, fdl_error *error);

#endif
