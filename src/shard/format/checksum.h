/* The format's hash function, XXH3. Every instruction set gives the same values. */
#ifndef FDL_SHARD_FORMAT_CHECKSUM_H
#define FDL_SHARD_FORMAT_CHECKSUM_H

#include <feedline/status.h>
#include <stdbool.h>
#include <stdint.h>

struct json_t;

/* On x86-64, xxHash's own header gives the usual names to versions that use the widest vectors. */
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

/* XXH3-64 of the whole file, and its size. */
fdl_status fdl_checksum_file(const char *path, uint64_t *checksum, int64_t *size, fdl_error *error);

/* XXH3-64 of a JSON value in one fixed spelling, so that white space, line endings and the order of
 * keys do not count. False when out of memory. */
bool fdl_checksum_json(const struct json_t *json, uint64_t *checksum);

#endif
