/* Refuses a pipeline in which a column of masks or boxes would drift from its image, since one
 * geometric operator names it and another does not, or since a random one leaves out what
 * decode_mask gave.
 *
 * A column is followed back through joins and through operators that only convert it. The search
 * ends where it was given a geometry of its own: by the user's code, by `copy`, or by a geometric
 * operator that took it for the image. */
#ifndef FDL_OPS_IMAGE_DRIFT_H
#define FDL_OPS_IMAGE_DRIFT_H

#include "ops/image/annotations.h"

/* For a geometric operator's `open`, once the image's result is declared. */
fdl_status fdl_drift_refuse(const fdl_operator *op, const fdl_annotations *named, fdl_error *error);

#endif
