#include "core/data_hash.h"

#include <xxhash.h>

#include "core/base.h"

enum {
    MAX_SOURCE_BYTES = 64 << 20,
    MAX_PIPELINE_BYTES = 256 << 20,
    MIN_VALUE_COST = 8, /* so that tiny or empty values use up the budget too */
};

int64_t fdl_data_hash_budget(const fdl_run *run)
{
    const int sources = run->operators[run->operator_count - 1].node.sources_so_far;
    return FDL_MIN(MAX_SOURCE_BYTES, MAX_PIPELINE_BYTES / sources);
}

void fdl_data_hash_add(fdl_data_hash *hash, const void *bytes, size_t size)
{
    size = FDL_MIN(size, (size_t)FDL_MAX(hash->budget, 0));
    hash->value = XXH3_64bits_withSeed(bytes, size, hash->value);
    hash->budget -= (int64_t)FDL_MAX(size, MIN_VALUE_COST);
}

/* Each round hashes the rows that are halfway between those of the earlier rounds. */
fdl_status fdl_data_hash_rows(const fdl_operator *source, fdl_row_hasher hash_row, uint64_t *result,
                              fdl_error *error)
{
    fdl_data_hash hash = {.budget = fdl_data_hash_budget(source->run)};
    FDL_TRY(hash_row(source->state, 0, &hash, error));
    for (int64_t gap = FDL_MAX_LENGTH / 2; gap > 0; gap /= 2) {
        for (int64_t row = gap; row < source->length && hash.budget > 0; row += 2 * gap)
            FDL_TRY(hash_row(source->state, row, &hash, error));
    }
    *result = hash.value;
    return FDL_OK;
}
