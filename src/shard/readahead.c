#include "shard/readahead.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"

enum {
    SLOW_NANOSECONDS = 15000, /* and half a one for each byte: no disk is as quick */
    TIMED_EVERY = 16,
    PROBE_EVERY = 256,
    FULL_CREDIT = 16 * PROBE_EVERY,

    BYTES_AHEAD = 16 << 20,
    LEAST_DISTANCE = 4,
    MOST_DISTANCE = 256,

    EXTENT_SIZE = 128 << 10,
    SMALL_RECORD = EXTENT_SIZE / 8,
};

/* Reading a neighbour early only pays if it is still in the page cache when its turn comes. */
static bool suits_extents(const fdl_reader *reader)
{
    const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return reader->size / reader->records <= SMALL_RECORD && reader->size <= memory / 8;
}

static fdl_status open_extents(fdl_readahead *self, const fdl_manifest *manifest, fdl_error *error)
{
    self->first_extents = calloc((size_t)manifest->shard_count, sizeof *self->first_extents);
    if (!self->first_extents)
        return fdl_fail_memory(error);
    int64_t count = 0;
    for (int64_t i = 0; i < manifest->shard_count; i++) {
        self->first_extents[i] = count;
        count += FDL_DIVIDE_UP(manifest->shards[i].info.size, EXTENT_SIZE);
    }
    self->extents_asked = calloc((size_t)count + 1, sizeof *self->extents_asked);
    return self->extents_asked ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_readahead_open(fdl_readahead *readahead, const fdl_reader *reader,
                              atomic_int *distance, fdl_error *error)
{
    const int64_t records_ahead = BYTES_AHEAD / (reader->size / reader->records);
    readahead->reader = reader;
    readahead->distance = distance;
    readahead->full_distance = (int)FDL_CLAMP(records_ahead, LEAST_DISTANCE, MOST_DISTANCE);
    readahead->tables_asked =
        calloc((size_t)reader->manifest.shard_count, sizeof *readahead->tables_asked);
    if (!readahead->tables_asked)
        return fdl_fail_memory(error);
    return suits_extents(reader) ? open_extents(readahead, &reader->manifest, error) : FDL_OK;
}

void fdl_readahead_close(fdl_readahead *readahead)
{
    free(readahead->first_extents);
    free(readahead->extents_asked);
    free(readahead->tables_asked);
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
void fdl_readahead_after(fdl_readahead *readahead, int64_t before, size_t size)
{
    if (before == 0)
        return;
    const bool slow = fdl_now() - before > SLOW_NANOSECONDS + (int64_t)size / 2;
    if (slow && (readahead->suspicion || *readahead->distance > 0)) {
        readahead->credit = FULL_CREDIT;
        *readahead->distance = readahead->full_distance;
    }
    if (readahead->suspicion != slow)
        readahead->suspicion = slow;
}

static bool is_first_to_ask(atomic_bool *asked)
{
    return !*asked && !atomic_exchange(asked, true);
}

static void announce_extents(fdl_readahead *self, int64_t shard, int64_t offset, int64_t size)
{
    atomic_bool *asked = self->extents_asked + self->first_extents[shard];
    for (int64_t extent = offset / EXTENT_SIZE; extent * EXTENT_SIZE < offset + size; extent++) {
        if (is_first_to_ask(&asked[extent]))
            fdl_open_shards_announce(self->reader->files, shard, extent * EXTENT_SIZE, EXTENT_SIZE);
    }
}

/* A table that will stay in memory is asked for whole, or each of its pieces would be a wait. */
static bool read_row(fdl_readahead *self, fdl_address address, fdl_row *row)
{
    const fdl_reader *reader = self->reader;
    const fdl_shard *shard = &reader->manifest.shards[address.shard];
    if (address.shard < reader->tables.shard_count &&
        is_first_to_ask(&self->tables_asked[address.shard]))
        fdl_open_shards_announce(reader->files, address.shard, shard->table_offset,
                                 shard->table_size);
    const size_t offset = (size_t)address.number * reader->manifest.layout.row_size;
    const char *cached = fdl_table_cache_view(&reader->tables, address.shard, offset, sizeof *row);
    if (cached)
        memcpy(row, cached, sizeof *row);
    return cached ||
           fdl_open_shards_read(reader->files, address.shard, shard->table_offset + (int64_t)offset,
                                row, sizeof *row, NULL) == FDL_OK;
}

void fdl_readahead_pass_over(fdl_readahead *readahead)
{
    if (atomic_fetch_sub_explicit(&readahead->credit, 1, memory_order_relaxed) <= 0)
        *readahead->distance = 0;
}

void fdl_readahead_announce(fdl_readahead *readahead, int64_t index)
{
    fdl_readahead_pass_over(readahead);
    const fdl_reader *reader = readahead->reader;
    const fdl_address address = fdl_reader_locate(reader, index);
    fdl_row row; /* not verified: a damaged one only makes a useless request */
    if (is_drawn(index, PROBE_EVERY) || !read_row(readahead, address, &row))
        return;

    const fdl_shard *shard = &reader->manifest.shards[address.shard];
    const int64_t offset = (int64_t)FDL_MIN(row.payload_offset, (uint64_t)shard->info.size);
    const int64_t size = FDL_MIN(row.payload_size, shard->info.size - offset);
    if (readahead->first_extents)
        announce_extents(readahead, address.shard, offset, size);
    else
        fdl_open_shards_announce(reader->files, address.shard, offset, size);
    if (address.shard >= reader->tables.shard_count && row.text_size > 0 &&
        row.text_offset < (uint64_t)shard->table_size)
        fdl_open_shards_announce(reader->files, address.shard,
                                 shard->table_offset + (int64_t)row.text_offset,
                                 FDL_MIN(row.text_size, shard->table_size));
}
