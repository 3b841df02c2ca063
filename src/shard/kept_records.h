/* Verified records that stay in memory, for a dataset that fits whole.
 *
 * A system call costs more than all else that a small record goes through, so later epochs do
 * without. Any thread may use it, and none waits for another. */
#ifndef FDL_SHARD_KEPT_RECORDS_H
#define FDL_SHARD_KEPT_RECORDS_H

#include <stdatomic.h>

#include "core/base.h"
#include "shard/record.h"

/* Its numbers, payload and text follow, in that order. */
typedef struct fdl_kept_record {
    uint32_t payload_size, text_size;
} fdl_kept_record;

/* A zeroed one keeps nothing. */
typedef struct fdl_kept_records {
    _Atomic(const fdl_kept_record *) *records; /* by index; NULL until kept */
    atomic_bool *claimed;                      /* by index, so that none is kept twice */
    size_t numbers_size;
    size_t prefetched_size;
    char *memory;
    size_t capacity;
    atomic_size_t used;
} fdl_kept_records;

/* For `count` records whose rows and parts take `size` bytes at most. If that would need more than
 * `limit`, it keeps none. */
fdl_status fdl_kept_records_open(fdl_kept_records *kept, const fdl_layout *layout, int64_t count,
                                 size_t size, size_t limit, fdl_error *error);

void fdl_kept_records_close(fdl_kept_records *kept);

/* Copies a record from which no value has been taken. */
void fdl_kept_records_add(fdl_kept_records *kept, int64_t index, const fdl_record *record);

static inline const fdl_kept_record *fdl_kept_records_at(const fdl_kept_records *kept,
                                                         int64_t index)
{
    return kept->records ? atomic_load_explicit(&kept->records[index], memory_order_acquire) : NULL;
}

/* Valid until closing. */
static inline fdl_record fdl_kept_records_view(const fdl_kept_records *kept,
                                               const fdl_kept_record *record)
{
    const char *numbers = (const char *)(record + 1), *payload = numbers + kept->numbers_size;
    const char *text = payload + record->payload_size;
    return (fdl_record){{[FDL_PART_NUMBERS] = {numbers, payload},
                         [FDL_PART_PAYLOAD] = {payload, text},
                         [FDL_PART_TEXT] = {text, text + record->text_size}}};
}

static inline void fdl_kept_records_prefetch(const fdl_kept_records *kept,
                                             const fdl_kept_record *record)
{
    for (size_t offset = 0; offset < kept->prefetched_size; offset += FDL_ALIGNMENT)
        __builtin_prefetch((const char *)record + offset);
}

#endif
