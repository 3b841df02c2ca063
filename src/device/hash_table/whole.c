/* The hash table functions that work on the whole table: counting, growing, clearing and
 * listing. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "device/hash_table/table.h"
#include "device/opencl.h"

/* Slot numbers and slot counts must fit in 31 bits. */
#define MAX_BUCKETS (UINT32_C(1) << 29)

static int64_t capacity_of(uint32_t bucket_count)
{
    return (int64_t)bucket_count * FDL_BUCKET_SLOTS * 9 / 10;
}

int64_t fdl_table_capacity_locked(const fdl_table *table)
{
    return capacity_of(table->store->bucket_count);
}

fdl_status fdl_table_open_store(const fdl_table *table, int64_t capacity, fdl_store **store,
                                fdl_error *error)
{
    if (capacity > capacity_of(MAX_BUCKETS)) {
        fdl_error_set(error, "a table holds at most %" PRId64 " keys, not %" PRId64,
                      capacity_of(MAX_BUCKETS), capacity);
        return FDL_ERROR_USAGE;
    }
    const uint32_t count = FDL_DIVIDE_UP(FDL_MAX(capacity, 1) * 10, (int64_t)FDL_BUCKET_SLOTS * 9);
    const fdl_status status = (table->plan.context ? fdl_opencl_store_open : fdl_host_store_open)(
        &table->plan, count, store, error);
    if (status != FDL_OK)
        fdl_fail_within(error, status, "a table for %" PRId64 " keys takes %zu bytes: ", capacity,
                        (size_t)count * table->plan.bucket_size);
    return status;
}

/* On failure, the table is unchanged. */
static fdl_status rebuild_locked(fdl_table *table, int64_t capacity, fdl_error *error)
{
    fdl_store *old = table->store, *new_store = NULL;
    FDL_TRY(fdl_table_open_store(table, capacity, &new_store, error));
    const fdl_status status = old->functions->copy(old, new_store, error);
    table->store = status == FDL_OK ? new_store : old;
    old->functions->close(status == FDL_OK ? old : new_store);
    return status;
}

fdl_status fdl_table_count_locked(fdl_table *table, uint32_t states, int64_t *count,
                                  fdl_error *error)
{
    fdl_slot_counts census;
    FDL_TRY(table->store->functions->census(table->store, &census, error));
    table->free_capacity = fdl_table_capacity_locked(table) - fdl_slot_counts_sum(&census, ~0U);
    *count = fdl_slot_counts_sum(&census, states);
    return FDL_OK;
}

fdl_status fdl_table_count_missing_locked(fdl_table *table, const fdl_rows *rows, int64_t *count,
                                          fdl_error *error)
{
    uint8_t small_buffer[256],
        *missing = rows->count <= sizeof small_buffer ? small_buffer : malloc(rows->count);
    if (!missing)
        return fdl_fail_memory(error);
    const fdl_rows query = {rows->count, rows->keys, .flags = FDL_HOST_ROWS(missing)};
    const fdl_status status = table->store->functions->find(
        table->store, &query, FDL_MAP(FREE, 1) | FDL_MAP(GONE, 1), error);
    for (size_t i = 0; status == FDL_OK && i < rows->count; i++)
        *count += missing[i];
    if (missing != small_buffer)
        free(missing);
    return status;
}

fdl_status fdl_table_ensure_capacity_locked(fdl_table *table, int64_t count, fdl_error *error)
{
    int64_t retained = 0;
    FDL_TRY(fdl_table_count_locked(table, FDL_SLOTS_RETAINED, &retained, error));
    if (count <= table->free_capacity)
        return FDL_OK;
    /* Keep the same capacity only if dropping erased keys frees enough to put off the next rebuild.
     * If the preferred capacity cannot be allocated, try one that is just large enough. */
    const int64_t capacity = fdl_table_capacity_locked(table), needed = retained + count;
    const int64_t doubled = FDL_MIN(2 * capacity, capacity_of(MAX_BUCKETS));
    const int64_t preferred = needed <= capacity / 4 * 3 ? capacity : FDL_MAX(doubled, needed);
    const int64_t fallback = FDL_MAX(capacity, needed + needed / 8);
    fdl_status status = rebuild_locked(table, preferred, error);
    if (status == FDL_ERROR_SYSTEM && fallback < preferred)
        status = rebuild_locked(table, fallback, error);
    if (status == FDL_OK)
        table->free_capacity = fdl_table_capacity_locked(table) - retained;
    return status;
}

static fdl_status reserve_locked(fdl_table *table, int64_t count, fdl_error *error)
{
    if (count < 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "cannot reserve %" PRId64 " keys", count);
    int64_t live = 0, erased = 0;
    FDL_TRY(fdl_table_count_locked(table, FDL_SLOTS_LIVE, &live, error));
    if (count - live <= table->free_capacity)
        return FDL_OK;
    FDL_TRY(fdl_table_count_locked(table, FDL_SLOTS_ERASED, &erased, error));
    const int64_t needed = count > INT64_MAX - erased ? count : count + erased;
    FDL_TRY(rebuild_locked(table, FDL_MAX(needed, fdl_table_capacity_locked(table)), error));
    table->free_capacity = fdl_table_capacity_locked(table) - live - erased;
    return FDL_OK;
}

fdl_status fdl_table_reserve(fdl_table *table, int64_t count, fdl_error *error)
{
    FDL_TRY(fdl_table_lock(table, error));
    return fdl_table_unlock(table, reserve_locked(table, count, error), error);
}

static fdl_status clear_locked(fdl_table *table, fdl_error *error)
{
    int64_t stored = 0;
    FDL_TRY(fdl_table_count_locked(table, FDL_SLOTS_RETAINED & ~FDL_SLOTS(NEW), &stored, error));
    /* If any erasure must be remembered for an export, no slot can be freed, because a free slot
     * would cut short the probe sequence to the erased key. */
    const uint32_t changes = stored ? FDL_ON_ERASE : FDL_CHANGE(NEW, FREE) | FDL_CHANGE(GONE, FREE);
    return table->store->functions->change_all(table->store, changes, error);
}

fdl_status fdl_table_clear(fdl_table *table, fdl_error *error)
{
    FDL_TRY(fdl_table_lock(table, error));
    return fdl_table_unlock(table, clear_locked(table, error), error);
}

fdl_status fdl_table_size(fdl_table *table, int64_t *size, fdl_error *error)
{
    FDL_TRY(fdl_table_lock(table, error));
    return fdl_table_unlock(table, fdl_table_count_locked(table, FDL_SLOTS_LIVE, size, error),
                            error);
}

fdl_status fdl_table_capacity(fdl_table *table, int64_t *capacity, fdl_error *error)
{
    FDL_TRY(fdl_table_lock(table, error));
    *capacity = fdl_table_capacity_locked(table);
    return fdl_table_unlock(table, FDL_OK, error);
}

fdl_status fdl_table_is_dirty(fdl_table *table, bool *dirty, fdl_error *error)
{
    FDL_TRY(fdl_table_lock(table, error));
    int64_t count = 0;
    const fdl_status status =
        fdl_table_count_locked(table, FDL_SLOTS_MODIFIED | FDL_SLOTS_ERASED, &count, error);
    *dirty = count > 0;
    return fdl_table_unlock(table, status, error);
}

static int compare_keys(const void *first, const void *second)
{
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

fdl_status fdl_table_list_locked(fdl_table *table, uint32_t states, int64_t **keys, int64_t *count,
                                 fdl_error *error)
{
    FDL_TRY(fdl_table_count_locked(table, states, count, error));
    *keys = malloc(FDL_MAX(*count, 1) * sizeof **keys);
    if (!*keys)
        return fdl_fail_memory(error);
    if (*count > 0)
        FDL_TRY(table->store->functions->list(table->store, states, *keys, *count, error));
    /* The order of slots depends on the salt and on the device's timing, but results must not. */
    qsort(*keys, *count, sizeof **keys, compare_keys);
    return FDL_OK;
}

static fdl_status write_entries_locked(fdl_table *table, fdl_rows rows, const int64_t *keys,
                                       size_t count, fdl_error *error)
{
    if (rows.count < count)
        return fdl_fail(error, FDL_ERROR_USAGE, "the table has %zu keys, and there are %zu rows",
                        count, rows.count);
    rows.count = count;
    if (count == 0)
        return FDL_OK;
    if (rows.keys->device == FDL_HOST)
        memcpy(rows.keys->data, keys, count * sizeof *keys);
    else
        FDL_TRY(fdl_cl_check(clEnqueueWriteBuffer(table->plan.queue, rows.keys->data, CL_TRUE, 0,
                                                  count * sizeof *keys, keys, 0, NULL, NULL),
                             "write the keys", error));
    return rows.values ? table->store->functions->find(table->store, &rows, 0, error) : FDL_OK;
}

fdl_status fdl_table_entries(fdl_table *table, const fdl_tensor *keys, const fdl_tensor *values,
                             int64_t *count, fdl_error *error)
{
    FDL_TRY(fdl_table_lock(table, error));
    fdl_rows rows = {.keys = keys, .values = values};
    int64_t *listed = NULL;
    fdl_status status = fdl_table_check_rows(table, &rows, NULL, error);
    if (status == FDL_OK)
        status = fdl_table_list_locked(table, FDL_SLOTS_LIVE, &listed, count, error);
    if (status == FDL_OK)
        status = write_entries_locked(table, rows, listed, *count, error);
    free(listed);
    return fdl_table_unlock(table, status, error);
}
