/* The hash of a source's data, by which a saved state notices that the data has changed.
 *
 * Saved states hold these hashes, so no later release may choose other bytes or hash them in
 * another way. */
#ifndef FDL_CORE_DATA_HASH_H
#define FDL_CORE_DATA_HASH_H

#include "core/operator.h"

typedef struct fdl_data_hash {
    uint64_t value;
    int64_t budget; /* how many more bytes may be hashed */
} fdl_data_hash;

/* The most bytes that a source hashes of data that it does not scan. That is 64 MiB, or less in a
 * pipeline with many sources. */
int64_t fdl_data_hash_budget(const fdl_run *run);

/* Adds as many of the bytes as the budget allows. */
void fdl_data_hash_add(fdl_data_hash *hash, const void *bytes, size_t size);

typedef fdl_status (*fdl_row_hasher)(void *state, int64_t row, fdl_data_hash *hash,
                                     fdl_error *error);

/* Hashes a source that lies in memory. If the budget does not cover all rows, the rows that it does
 * cover are spread over the whole source. */
fdl_status fdl_data_hash_rows(const fdl_operator *source, fdl_row_hasher hash_row, uint64_t *result,
                              fdl_error *error);

#endif
