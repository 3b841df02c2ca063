#include "shard/kept_records.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/pages.h"

enum {
    PREFETCHED_BYTES = 1024, /* past these, the hardware has seen the pattern */
};

fdl_status fdl_kept_records_open(fdl_kept_records *kept, const fdl_layout *layout, int64_t count,
                                 size_t size, size_t limit, fdl_error *error)
{
    /* A record sheds the start of its row, and gains its sizes and padding to a cache line. */
    const size_t parts_size = size - (size_t)count * (sizeof(fdl_row) - sizeof(fdl_kept_record));
    const size_t capacity = parts_size + (size_t)count * FDL_ALIGNMENT;
    if (capacity + (size_t)count * (sizeof *kept->records + sizeof *kept->claimed) > limit)
        return FDL_OK;
    kept->numbers_size = layout->row_size - sizeof(fdl_row);
    kept->prefetched_size = FDL_MIN(parts_size / (size_t)count, PREFETCHED_BYTES);
    kept->capacity = capacity;
    kept->records = calloc((size_t)count, sizeof *kept->records);
    kept->claimed = calloc((size_t)count, sizeof *kept->claimed);
    kept->memory = fdl_pages_alloc(capacity);
    return kept->records && kept->claimed && kept->memory ? FDL_OK : fdl_fail_memory(error);
}

void fdl_kept_records_close(fdl_kept_records *kept)
{
    if (kept->memory)
        fdl_pages_free(kept->memory, kept->capacity);
    free(kept->records);
    free(kept->claimed);
}

void fdl_kept_records_add(fdl_kept_records *kept, int64_t index, const fdl_record *record)
{
    if (!kept->records || atomic_exchange(&kept->claimed[index], true))
        return;
    const fdl_byte_span payload = record->parts[FDL_PART_PAYLOAD],
                        text = record->parts[FDL_PART_TEXT];
    const fdl_kept_record sizes = {(uint32_t)fdl_byte_span_size(payload),
                                   (uint32_t)fdl_byte_span_size(text)};
    const size_t size = FDL_ROUND_UP(
        sizeof sizes + kept->numbers_size + sizes.payload_size + sizes.text_size, FDL_ALIGNMENT);
    const size_t start = atomic_fetch_add(&kept->used, size);
    if (start + size > kept->capacity)
        return; /* its shard's records overlap */

    fdl_kept_record *copy = (fdl_kept_record *)(kept->memory + start);
    *copy = sizes;
    char *to = mempcpy(copy + 1, record->parts[FDL_PART_NUMBERS].start, kept->numbers_size);
    memcpy(mempcpy(to, payload.start, sizes.payload_size), text.start, sizes.text_size);
    atomic_store_explicit(&kept->records[index], copy, memory_order_release);
}
