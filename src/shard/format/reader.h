/* Reading verified records from one dataset, or from several as if they were one.
 *
 * Nothing in a shard is trusted before its checksum has matched, and LMDB's own pages are never
 * looked at. Any thread may read. Only the messages of opening name a file. */
#ifndef FDL_SHARD_FORMAT_READER_H
#define FDL_SHARD_FORMAT_READER_H

#include "core/base.h"
#include "core/pool.h"
#include "shard/format/shard_cache.h"

#define FDL_GROUP_SIZE 64
#define FDL_PAYLOAD_LEAD FDL_ALIGNMENT

/* What is known of some neighbouring records in a whole cache. A pointer for each record would be
 * simpler, but loading it would be a cache miss that the prefetch has to wait for. */
typedef struct fdl_record_group {
    _Atomic uint64_t verified; /* a bit for each */
    /* Where the first one's payload is, if all have one size and lie in one block. It is only ever
     * prefetched from, so it may be wrong. */
    atomic_uintptr_t payloads;
} fdl_record_group;

/* A zeroed one may be closed. */
typedef struct fdl_reader {
    fdl_arena arena;
    fdl_manifest manifest; /* with the shards of all datasets */
    int64_t *ends;         /* of each shard, as record numbers */
    int64_t records;
    int64_t size;               /* of all files */
    fdl_client *client;         /* NULL unless a dataset is on a server */
    fdl_remote_shards *remote;  /* the same, and until it is connected */
    fdl_client **shared_client; /* see fdl_client_share(); the caller may set it before opening */
    fdl_open_shards *files;
    fdl_shard_cache cache;
    fdl_record_group *groups; /* NULL unless the cache is whole */
} fdl_reader;

/* Which record this is. */
typedef struct fdl_address {
    int64_t shard;
    int64_t number; /* within the shard */
} fdl_address;

/* Reads only the manifests. A dataset that fits in `record_memory` will stay in memory; of any
 * other, up to `table_memory` bytes of tables will. */
fdl_status fdl_reader_open(fdl_reader *reader, const char *const *folders, int folder_count,
                           size_t record_memory, size_t table_memory, fdl_error *error);

/* Finds the shards that are on servers, which must be done once before records are read. */
fdl_status fdl_reader_connect(fdl_reader *reader, fdl_error *error);

void fdl_reader_close(fdl_reader *reader);

/* What these three give lasts at least until `scratch` is reset. */

fdl_status fdl_reader_read(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                           fdl_record *record, fdl_error *error);

/* The same, but a payload that is a request of its own lies in a new `*buffer`, after
 * FDL_PAYLOAD_LEAD spare bytes. That replaces the one there, which may be NULL. */
fdl_status fdl_reader_read_pooled(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                                  fdl_pool *pool, void **buffer, fdl_record *record,
                                  fdl_error *error);

/* Gives the row, and all parts but the payload. */
fdl_status fdl_reader_read_row(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                               const fdl_row **row, fdl_record *record, fdl_error *error);

/* Checks every byte of a shard. */
fdl_status fdl_reader_verify(const fdl_reader *reader, int64_t shard, fdl_error *error);

/* The search has no branch to mispredict, as each would be for shuffled records. */
static inline fdl_address fdl_reader_locate(const fdl_reader *reader, int64_t index)
{
    const int64_t shard = fdl_find_end(reader->ends, reader->manifest.shard_count, index);
    return (fdl_address){shard, index - (shard > 0 ? reader->ends[shard - 1] : 0)};
}

/* In the shard's file. */
static inline int64_t fdl_reader_row_offset(const fdl_reader *reader, fdl_address address)
{
    return reader->manifest.shards[address.shard].table_offset +
           address.number * (int64_t)reader->manifest.layout.row_size;
}

static inline bool fdl_reader_verified(const fdl_reader *reader, int64_t index)
{
    return reader->groups && (reader->groups[(size_t)index / FDL_GROUP_SIZE].verified >>
                                  (size_t)index % FDL_GROUP_SIZE &
                              1);
}

/* Gives a record that is in memory and was verified there, or returns false. */
static inline bool fdl_reader_recall(const fdl_reader *reader, int64_t index, fdl_record *record)
{
    if (!fdl_reader_verified(reader, index))
        return false;
    const fdl_address address = fdl_reader_locate(reader, index);
    const size_t row_size = reader->manifest.layout.row_size;
    const char *table = fdl_shard_cache_place(&reader->cache, address.shard,
                                              reader->manifest.shards[address.shard].table_offset);
    const fdl_row *row = (const fdl_row *)(table + (size_t)address.number * row_size);
    const char *text = table + row->text_offset;
    const char *payload =
        fdl_shard_cache_place(&reader->cache, address.shard, (int64_t)row->payload_offset);
    *record = (fdl_record){{
        [FDL_PART_NUMBERS] = {(const char *)(row + 1), (const char *)row + row_size},
        [FDL_PART_TEXT] = {text, text + row->text_size},
        [FDL_PART_PAYLOAD] = {payload, payload + row->payload_size},
    }};
    return true;
}

/* Brings what is in memory of a record into the CPU's cache. */
void fdl_reader_prefetch(const fdl_reader *reader, int64_t index);

#endif
