/* An operator's identity is its name and parameters as text. A saved state records the identities,
 * so that resuming with a different pipeline is detected. */
#ifndef FDL_API_IDENTITY_H
#define FDL_API_IDENTITY_H

#include "core/operator.h"

/* Sets the identity from the bound parameters, for example to "sample count=10 start=5". The text
 * is short and ASCII. Parameters at their defaults are left out, so that old states remain valid
 * when an operator gains a parameter. */
fdl_status fdl_identify_by_params(fdl_operator *op, fdl_error *error);

/* Adds the identity that the bound parameters give to `hash`, and returns the new hash. */
uint64_t fdl_hash_params(const fdl_operator *op, uint64_t hash);

#endif
