/* Hashing the content of all of a source's records, before the tree starts. */
#ifndef FDL_ENGINE_RUN_CONTENT_H
#define FDL_ENGINE_RUN_CONTENT_H

#include "core/operator.h"

/* The hashes are those that `pack` would store. A record that cannot be read is an error, unless
 * the pipeline skips or replaces bad samples. Such a record then gets a hash that equals no other.
 * The caller frees `*hashes`, also on failure. */
fdl_status fdl_content_hash_records(fdl_operator *source, fdl_content_hash **hashes,
                                    fdl_error *error);

#endif
