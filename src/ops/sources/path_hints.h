/* Explains why a path could not be read, by examining what is at that path. This code runs only
 * after a failure, so it costs a working pipeline nothing. */
#ifndef FDL_OPS_SOURCES_PATH_HINTS_H
#define FDL_OPS_SOURCES_PATH_HINTS_H

#include "core/operator.h"

/* Improves the error message after the source named `source` has failed to read `path`.
 *
 * If the file is in a format that no source reads, a message that names the format replaces the old
 * one. If the path holds data for another source, or there is data in its subfolders, a sentence
 * that says so is appended. */
void fdl_explain_path(const char *source, const char *path, fdl_error *error);

/* Calls fdl_explain_path() for a built-in source that failed to open, if the source has a path. */
void fdl_explain_source_failure(const fdl_operator *op, fdl_error *error);

#endif
