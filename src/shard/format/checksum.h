/* Checksums of the shard format, which uses XXH3. Every instruction set gives the same values. */
#ifndef FDL_SHARD_FORMAT_CHECKSUM_H
#define FDL_SHARD_FORMAT_CHECKSUM_H

#include <feedline/status.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/hash.h"

struct json_t;

/* Computes the XXH3-64 of a whole file, and also gives the file's size. */
fdl_status fdl_checksum_file(const char *path, uint64_t *checksum, int64_t *size, fdl_error *error);

/* Computes the XXH3-64 of a JSON value in a canonical form, so that white space, line endings and
 * the order of keys make no difference. Returns false when out of memory. */
bool fdl_checksum_json(const struct json_t *json, uint64_t *checksum);

#endif
