/* The format's hash function, XXH3. Every instruction set gives the same values. */
#ifndef FDL_SHARD_CHECKSUM_H
#define FDL_SHARD_CHECKSUM_H

#include <feedline/status.h>
#include <stdint.h>

/* The first header redirects the usual names to versions that pick the widest vectors. */
#ifdef FDL_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

/* XXH3-64 of the whole file, and its size. */
fdl_status fdl_checksum_file(const char *path, uint64_t *checksum, int64_t *size, fdl_error *error);

#endif
