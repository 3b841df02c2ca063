/* What a source may ask about a `repeat` above it, before that has opened. */
#ifndef FDL_OPS_SLICE_H
#define FDL_OPS_SLICE_H

#include "core/operator.h"

/* False for any other operator. */
bool fdl_repeats_for_ever(const fdl_operator *op);

#endif
