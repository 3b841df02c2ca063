/* What a source may ask about a `shuffle` above it, before that has opened. */
#ifndef FDL_SHARD_OPERATORS_SHUFFLE_H
#define FDL_SHARD_OPERATORS_SHUFFLE_H

#include "core/operator.h"

/* False for any other operator, and for NULL. */
bool fdl_shuffles_files(const fdl_operator *op);

bool fdl_reshuffles(const fdl_operator *op);

/* Whether it is a `shuffle` that keeps one order for all epochs. False for any other operator. */
bool fdl_shuffles_only_once(const fdl_operator *op);

#endif
