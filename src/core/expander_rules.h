/* What follows from an expander's declaration (expander.h), for itself and for other operators. */
#ifndef FDL_CORE_EXPANDER_RULES_H
#define FDL_CORE_EXPANDER_RULES_H

#include "core/operator.h"

/* Sets the length and the other properties that follow from what the expander's `open` declared. */
fdl_status fdl_expander_describe(fdl_operator *op, fdl_error *error);

/* Whether an expander gives the rows of this operator's batches their tickets back. */
bool fdl_batches_are_split(const fdl_operator *batcher);

#endif
