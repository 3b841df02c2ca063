/* What other operators may ask about `take`, `skip` and `repeat`. */
#ifndef FDL_OPS_COMBINE_SLICE_H
#define FDL_OPS_COMBINE_SLICE_H

#include "core/operator.h"

/* These are false for any operator but `repeat`. A source may ask before that has opened. */
bool fdl_slice_repeats(const fdl_operator *op);
bool fdl_repeats_for_ever(const fdl_operator *op);

/* The position of its input at which each pass of a `skip` or a `take` begins. It is -1 for a
 * `take` that goes on through an endless input, and for any other operator. */
int64_t fdl_slice_start(const fdl_operator *op);

#endif
