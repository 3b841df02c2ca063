/* Checks that the pipelines that are open in this process agree on the class numbers of a dataset.
 *
 * If `val` lacks a class that `train` has, all later classes get different numbers in the two. So a
 * pipeline that infers its classes fails to open if a sibling source has a different number for the
 * same class name, in a column of the same name. The sibling may be in the same pipeline or in any
 * other open pipeline.
 *
 * Two sources are siblings if their paths differ only in words such as `train` and `val`. They are
 * also siblings if they are in the same folder and have enough classes in common.
 *
 * These functions are thread-safe. */
#ifndef FDL_API_OPEN_CLASSES_H
#define FDL_API_OPEN_CLASSES_H

#include "core/operator.h"

/* Checks and registers the run's classes. Call it when all operators are open. Call
 * fdl_open_classes_remove() before the operators close, even if this function has failed. */
fdl_status fdl_open_classes_add(const fdl_run *run, fdl_error *error);
void fdl_open_classes_remove(const fdl_run *run);

#endif
