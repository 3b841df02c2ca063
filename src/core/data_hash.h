/* A hash of a source's data. A saved state records it, so that resuming detects changed data.
 *
 * Because saved states hold these hashes, later releases must hash the same bytes in the same
 * way. */
#ifndef FDL_CORE_DATA_HASH_H
#define FDL_CORE_DATA_HASH_H

#include "core/operator.h"

typedef struct fdl_data_hash {
    uint64_t value;
    int64_t budget; /* how many more bytes may be hashed */
} fdl_data_hash;

/* The most bytes that a source may hash, for data that it does not scan anyway. The limit is 64
 * MiB, or less in a pipeline with many sources. */
int64_t fdl_data_hash_budget(const fdl_run *run);

/* Adds as many of the bytes as the budget allows. */
void fdl_data_hash_add(fdl_data_hash *hash, const void *bytes, size_t size);

typedef fdl_status (*fdl_row_hasher)(void *state, int64_t row, fdl_data_hash *hash,
                                     fdl_error *error);

/* Hashes a source whose data is in memory. If the budget does not cover all rows, the hashed rows
 * are spread evenly over the source. */
fdl_status fdl_data_hash_rows(const fdl_operator *source, fdl_row_hasher hash_row, uint64_t *result,
                              fdl_error *error);

#endif
