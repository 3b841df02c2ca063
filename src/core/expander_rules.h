/* What follows from an expander's declaration (expander.h), for itself and for other operators. */
#ifndef FDL_CORE_EXPANDER_RULES_H
#define FDL_CORE_EXPANDER_RULES_H

#include "core/operator.h"

/* Sets the length and the other properties that follow from what the expander's `open` declared. */
fdl_status fdl_expander_describe(fdl_operator *op, fdl_error *error);

/* Whether any operator that feeds `op`, directly or not, is an expander. */
bool fdl_operator_follows_expander(const fdl_operator *op);

/* Whether an expander splits the batches that this operator makes. */
bool fdl_batches_are_split(const fdl_operator *batcher);

#endif
