/* What a source may ask about a `partition` above it, before that has opened. */
#ifndef FDL_SHARD_OPERATORS_PARTITION_H
#define FDL_SHARD_OPERATORS_PARTITION_H

#include "core/operator.h"

/* Whether it deals in the one way that needs no count. False for any other operator, and NULL. */
bool fdl_deals_in_turn(const fdl_operator *op);

#endif
