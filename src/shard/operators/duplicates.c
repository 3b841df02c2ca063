/* The hash table's keys have 64 bits, and content hashes have 128. If two different hashes share
 * a key, the later one goes into another round, which uses other keys. Each round resolves the
 * first hash of every key, so the rounds end. */
#include "shard/operators/duplicates.h"

#include <feedline/table.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/random.h"

enum {
    MAX_SLICE = 1 << 20,
    UNRESOLVED = -1,
};

typedef struct search {
    const fdl_content_hash *hashes;
    int64_t count;
    int64_t *firsts;
    fdl_table *table;
    int64_t *keys, *positions, *found; /* of one slice */
    int64_t unresolved;                /* after this round */
} search;

static int64_t key_of(const fdl_content_hash *hash, uint64_t round)
{
    uint64_t halves[2];
    memcpy(halves, hash, sizeof halves);
    return (int64_t)(round == 0 ? halves[0] : fdl_hash(fdl_hash(halves[0], round), halves[1]));
}

static fdl_status resolve_slice(search *self, int64_t size, fdl_error *error)
{
    const fdl_tensor keys = {self->keys, FDL_INT64, FDL_HOST, 1, {size}};
    FDL_TRY(fdl_table_insert_if_absent(
        self->table, &keys, &(fdl_tensor){self->positions, FDL_INT64, FDL_HOST, 1, {size}}, NULL,
        error));
    FDL_TRY(fdl_table_find(self->table, &keys,
                           &(fdl_tensor){self->found, FDL_INT64, FDL_HOST, 1, {size}}, NULL,
                           error));
    for (int64_t i = 0; i < size; i++) {
        const bool equal = memcmp(&self->hashes[self->found[i]], &self->hashes[self->positions[i]],
                                  sizeof(fdl_content_hash)) == 0;
        self->firsts[self->positions[i]] = equal ? self->found[i] : UNRESOLVED;
        self->unresolved += !equal;
    }
    return FDL_OK;
}

static fdl_status resolve_round(search *self, uint64_t round, fdl_error *error)
{
    FDL_TRY(round == 0 ? fdl_table_reserve(self->table, self->count, error)
                       : fdl_table_clear(self->table, error));
    self->unresolved = 0;
    for (int64_t position = 0, size = 0; position < self->count; position++) {
        if (round == 0 || self->firsts[position] == UNRESOLVED) {
            self->keys[size] = key_of(&self->hashes[position], round);
            self->positions[size++] = position;
        }
        if (size == MAX_SLICE || (size > 0 && position == self->count - 1)) {
            FDL_TRY(resolve_slice(self, size, error));
            size = 0;
        }
    }
    return FDL_OK;
}

fdl_status fdl_find_firsts(const fdl_content_hash *hashes, int64_t count, const char *device,
                           void *queue, int64_t *firsts, fdl_error *error)
{
    const size_t slice = (size_t)FDL_CLAMP(count, 1, MAX_SLICE);
    int64_t *arrays = malloc(3 * slice * sizeof *arrays);
    if (!arrays)
        return fdl_fail_memory(error);
    search self = {hashes, count, firsts, NULL, arrays, arrays + slice, arrays + 2 * slice, count};
    const fdl_table_options options = {sizeof options, FDL_INT64, .device = device, .queue = queue};
    fdl_status status = fdl_table_open(&options, &self.table, error);
    for (uint64_t round = 0; status == FDL_OK && self.unresolved > 0; round++)
        status = resolve_round(&self, round, error);
    fdl_table_close(self.table);
    free(arrays);
    return status;
}

fdl_status fdl_find_duplicates(const fdl_content_hash *hashes, int64_t count, const char *device,
                               int64_t *firsts, fdl_error *error)
{
    return fdl_find_firsts(hashes, count, device, NULL, firsts, error);
}
