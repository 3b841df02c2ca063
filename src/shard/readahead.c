#include "shard/readahead.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"

enum {
    SLOW_NANOSECONDS = 15000, /* and half a one for each byte: no disk is as quick */
    TIMED_EVERY = 16,
    PROBE_EVERY = 256,
    FULL_CREDIT = 16 * PROBE_EVERY,

    TABLE_BYTES_PER_WAIT = 512 << 10,
    BYTES_AHEAD = 16 << 20,
    LEAST_DISTANCE = 4,
    MOST_DISTANCE = 256,
};

fdl_status fdl_readahead_open(fdl_readahead *readahead, const fdl_reader *reader,
                              atomic_int *distance, fdl_error *error)
{
    const int64_t records_ahead = BYTES_AHEAD / (reader->size / reader->records);
    readahead->reader = reader;
    readahead->distance = distance;
    readahead->full_distance = (int)FDL_CLAMP(records_ahead, LEAST_DISTANCE, MOST_DISTANCE);
    readahead->rows_read =
        calloc((size_t)reader->manifest.shard_count, sizeof *readahead->rows_read);
    return readahead->rows_read ? FDL_OK : fdl_fail_memory(error);
}

void fdl_readahead_close(fdl_readahead *readahead)
{
    free(readahead->rows_read);
}

/* One index in `every`, in no pattern that a stride through the records could miss. */
static bool is_drawn(int64_t index, uint64_t every)
{
    return (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15) <= UINT64_MAX / every;
}

int64_t fdl_readahead_before(const fdl_readahead *readahead, int64_t index)
{
    return readahead->suspicion || is_drawn(index, TIMED_EVERY) ? fdl_now() : 0;
}

/* One slow read may have lost the CPU; it takes two in a row to start. */
void fdl_readahead_after(fdl_readahead *readahead, int64_t before, const fdl_record *record)
{
    if (before == 0)
        return;
    const size_t size = fdl_byte_span_size(record->parts[FDL_PART_PAYLOAD]) +
                        fdl_byte_span_size(record->parts[FDL_PART_TEXT]);
    const bool slow = fdl_now() - before > SLOW_NANOSECONDS + (int64_t)size / 2;
    if (slow && (readahead->suspicion || *readahead->distance > 0)) {
        readahead->credit = FULL_CREDIT;
        *readahead->distance = readahead->full_distance;
    }
    if (readahead->suspicion != slow)
        readahead->suspicion = slow;
}

/* Each row of a cold table is a wait. Asking for all of it at once would hold up the first batch,
 * so that comes when enough of its rows have been wanted to make it pay. */
static void announce_table(fdl_readahead *self, int64_t number)
{
    const fdl_shard *shard = &self->reader->manifest.shards[number];
    const int64_t enough = shard->table_size / TABLE_BYTES_PER_WAIT;
    if (self->rows_read[number] <= enough && self->rows_read[number]++ == enough)
        fdl_open_shards_announce(self->reader->files, number, shard->table_offset,
                                 shard->table_size);
}

static bool read_row(const fdl_reader *reader, fdl_address address, fdl_row *row)
{
    const int64_t offset = fdl_reader_row_offset(reader, address);
    const char *cached = fdl_shard_cache_view(&reader->cache, address.shard, offset, sizeof *row);
    if (cached)
        memcpy(row, cached, sizeof *row);
    return cached || fdl_open_shards_read(reader->files, address.shard, offset, row, sizeof *row,
                                          NULL) == FDL_OK;
}

void fdl_readahead_announce(fdl_readahead *readahead, int64_t index)
{
    if (atomic_fetch_sub_explicit(&readahead->credit, 1, memory_order_relaxed) <= 0)
        *readahead->distance = 0;
    const fdl_reader *reader = readahead->reader;
    if (fdl_reader_verified(reader, index) || is_drawn(index, PROBE_EVERY))
        return;
    const fdl_address address = fdl_reader_locate(reader, index);
    const fdl_shard *shard = &reader->manifest.shards[address.shard];
    announce_table(readahead, address.shard);
    fdl_row row; /* not verified: a damaged one only makes a useless request */
    if (read_row(reader, address, &row) && fdl_row_fits(&row, shard))
        fdl_shard_cache_announce(&reader->cache, address.shard, (int64_t)row.payload_offset,
                                 row.payload_size);
}
