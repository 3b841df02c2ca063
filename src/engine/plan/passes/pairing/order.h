/* Whether two inputs of `zip` are in the same order: at every position, both give the record with
 * the same number. That is so if both inputs make the same choices, and none of them at random. */
#ifndef FDL_ENGINE_PLAN_PASSES_PAIRING_ORDER_H
#define FDL_ENGINE_PLAN_PASSES_PAIRING_ORDER_H

#include "engine/plan/passes/pairing/files.h"

/* Refuses two inputs that may not be in the same order. Otherwise it sets `pairing->ops` to the
 * inputs' two sources, or to NULL if there are no two sources whose records correspond. */
fdl_status fdl_pairing_check(fdl_pairing *pairing, fdl_error *error);

#endif
