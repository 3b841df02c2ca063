/* Caches a hash of some data in the cache folder, so that later runs and other ranks need not read
 * the data again. */
#ifndef FDL_FORMATS_RECORDS_CACHED_HASH_H
#define FDL_FORMATS_RECORDS_CACHED_HASH_H

#include <feedline/status.h>
#include <stdint.h>
#include <xxhash.h>

typedef fdl_status (*fdl_hasher)(const void *context, uint64_t *hash, fdl_error *error);

/* Gives the hash that is cached under `key`. If there is none, calls `hasher` and caches its
 * result. Fails only if `hasher` fails. */
fdl_status fdl_cached_hash(XXH128_hash_t key, fdl_hasher hasher, const void *context,
                           uint64_t *hash, fdl_error *error);

#endif
