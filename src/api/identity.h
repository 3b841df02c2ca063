/* An operator's name and parameters as a saved state records them. */
#ifndef FDL_API_IDENTITY_H
#define FDL_API_IDENTITY_H

#include "core/operator.h"

/* Such as "sample count=10 start=5", from the bound state. Defaults are left out, so that a state
 * still fits when an operator gains a parameter. It is short, and ASCII. */
fdl_status fdl_identify_by_params(fdl_operator *op, fdl_error *error);

/* Adds the same, from the bound state, to a hash. */
uint64_t fdl_hash_params(const fdl_operator *op, uint64_t hash);

#endif
