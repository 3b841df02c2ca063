#include "shard/format/prefetcher.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

enum {
    TABLE_BYTES_PER_WAIT = 512 << 10,
};

fdl_status fdl_prefetcher_open(fdl_prefetcher *prefetcher, const fdl_reader *reader,
                               fdl_error *error)
{
    prefetcher->reader = reader;
    prefetcher->rows_read =
        calloc((size_t)reader->manifest.shard_count, sizeof *prefetcher->rows_read);
    return prefetcher->rows_read ? FDL_OK : fdl_fail_memory(error);
}

void fdl_prefetcher_close(fdl_prefetcher *prefetcher)
{
    free(prefetcher->rows_read);
}

/* Reading a row of a table that is not in the page cache waits for the disk. Prefetching whole
 * tables at once would delay the first batch. So a table is prefetched only after enough of its
 * rows have been read to justify the cost. */
static void prefetch_table(fdl_prefetcher *self, int64_t number)
{
    const fdl_shard *shard = &self->reader->manifest.shards[number];
    const int64_t threshold = shard->table_size / TABLE_BYTES_PER_WAIT;
    if (self->rows_read[number] <= threshold && self->rows_read[number]++ == threshold)
        fdl_open_shards_prefetch(self->reader->files, number, shard->table_offset,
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

void fdl_prefetcher_request(fdl_prefetcher *prefetcher, int64_t index)
{
    const fdl_reader *reader = prefetcher->reader;
    if (fdl_reader_verified(reader, index))
        return;
    const fdl_address address = fdl_reader_locate(reader, index);
    const fdl_shard *shard = &reader->manifest.shards[address.shard];
    prefetch_table(prefetcher, address.shard);
    fdl_row row; /* not verified, since a damaged row only causes a useless prefetch */
    if (read_row(reader, address, &row) && fdl_row_fits(&row, shard))
        fdl_shard_cache_prefetch(&reader->cache, address.shard, (int64_t)row.payload_offset,
                                 row.payload_size);
}
