/* Recognises masks, boxes and keypoints that no operator takes, by their columns' names and types.
 */
#ifndef FDL_OPS_IMAGE_ANNOTATION_NAMES_H
#define FDL_OPS_IMAGE_ANNOTATION_NAMES_H

#include "core/operator.h"

/* The name of such a column, if the user gets this operator's samples directly, in batches, or in
 * their own code. Otherwise NULL. The planner pass drop_columns must have run. */
const char *fdl_delivered_annotation(const fdl_operator *op);

#endif
