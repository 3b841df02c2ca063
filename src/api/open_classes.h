/* Keeps the pipelines that are open in this process from numbering one dataset's classes in two
 * ways.
 *
 * If `val` lacks a class that `train` has, the classes after it get other numbers. So a pipeline
 * that was not given its classes is refused if a sibling source, in it or in any open pipeline, has
 * another number for a class of the same name in a column of the same name. Two sources are
 * siblings if their paths differ only in words such as `train` and `val`, or if they lie in one
 * folder and share enough of their classes. Any thread may call these functions. */
#ifndef FDL_API_OPEN_CLASSES_H
#define FDL_API_OPEN_CLASSES_H

#include "core/operator.h"

/* Call it once all operators are open, and remove the run before they close, also after a failure.
 */
fdl_status fdl_open_classes_add(const fdl_run *run, fdl_error *error);
void fdl_open_classes_remove(const fdl_run *run);

#endif
