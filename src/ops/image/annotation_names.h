/* Recognises masks, boxes and keypoints that no operator takes, by their columns' names and types.
 */
#ifndef FDL_OPS_IMAGE_ANNOTATION_NAMES_H
#define FDL_OPS_IMAGE_ANNOTATION_NAMES_H

#include "core/operator.h"

/* The name of such a column, if the user gets it from this operator: as it is, in batches, or in
 * their own code. Otherwise NULL. Call it once all operators are open. */
const char *fdl_delivered_annotation(const fdl_operator *op);

#endif
