/* Reads verified records from one dataset, or from several datasets as if they were one.
 *
 * Nothing in a shard is trusted until its checksum has matched. LMDB's own pages are never
 * interpreted. Any thread may read. Only errors from opening name a file. */
#ifndef FDL_SHARD_FORMAT_READER_H
#define FDL_SHARD_FORMAT_READER_H

#include "core/base.h"
#include "core/pool.h"
#include "shard/format/shard_cache.h"

#define FDL_GROUP_SIZE 64
#define FDL_PAYLOAD_HEADROOM FDL_ALIGNMENT

/* The state of FDL_GROUP_SIZE consecutive records, when the whole dataset is cached in memory. A
 * pointer for each record would be simpler, but loading it would be a CPU cache miss that the
 * prefetch has to wait for. */
typedef struct fdl_record_group {
    _Atomic uint64_t verified; /* one bit for each record */
    /* The address of the first record's payload. It is right only if all payloads have the same
     * size and lie in one block. A wrong address is harmless, because it is used only for CPU
     * prefetches. */
    atomic_uintptr_t payloads;
} fdl_record_group;

/* A zero-initialised reader is safe to close. */
typedef struct fdl_reader {
    fdl_arena arena;
    fdl_manifest manifest; /* lists the shards of all datasets */
    int64_t *ends;         /* for each shard, the number of the record after its last */
    int64_t records;
    int64_t size;               /* of all shard files, in bytes */
    fdl_client *client;         /* NULL unless a dataset is on a server */
    fdl_remote_shards *remote;  /* NULL until fdl_reader_connect() finds remote shards */
    fdl_client **shared_client; /* see fdl_client_share(); the caller may set it before opening */
    fdl_open_shards *files;
    fdl_shard_cache cache;
    fdl_record_group *groups; /* NULL unless `cache.whole` */
} fdl_reader;

/* The location of a record in the dataset. */
typedef struct fdl_address {
    int64_t shard;
    int64_t number; /* within the shard */
} fdl_address;

/* Reads only the manifests. A dataset that fits in `record_memory` bytes will be cached in memory.
 * For a larger dataset, up to `table_memory` bytes of the shards' tables will be cached. */
fdl_status fdl_reader_open(fdl_reader *reader, const char *const *folders, int folder_count,
                           size_t record_memory, size_t table_memory, fdl_error *error);

/* Checks and connects to the remote shards. Call this once before reading records. */
fdl_status fdl_reader_connect(fdl_reader *reader, fdl_error *error);

void fdl_reader_close(fdl_reader *reader);

/* The results of the next three functions stay valid at least until `scratch` is reset. */

fdl_status fdl_reader_read(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                           fdl_record *record, fdl_error *error);

/* Like fdl_reader_read(), except for a remote payload that is fetched with its own request. That
 * payload is put in a new buffer from `pool`, after FDL_PAYLOAD_HEADROOM spare bytes. The new
 * buffer replaces `*buffer`, which is released and may be NULL. */
fdl_status fdl_reader_read_pooled(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                                  fdl_pool *pool, void **buffer, fdl_record *record,
                                  fdl_error *error);

/* Reads the row and every part of the record except the payload. */
fdl_status fdl_reader_read_row(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                               const fdl_row **row, fdl_record *record, fdl_error *error);

/* Whether the checksums match. */
bool fdl_reader_row_is_sound(const fdl_reader *reader, fdl_address address, const fdl_row *row,
                             const char *text);
bool fdl_payload_is_sound(const fdl_row *row, const char *payload);

/* Checks every byte of a shard. */
fdl_status fdl_reader_verify(const fdl_reader *reader, int64_t shard, fdl_error *error);

/* Uses a branchless binary search, because shuffled records would mispredict every branch. */
static inline fdl_address fdl_reader_locate(const fdl_reader *reader, int64_t index)
{
    const int64_t shard = fdl_find_end(reader->ends, reader->manifest.shard_count, index);
    return (fdl_address){shard, index - (shard > 0 ? reader->ends[shard - 1] : 0)};
}

/* Returns the row's offset in the shard's file. */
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

/* The fast path for a record that is cached in memory and has already been verified there. Returns
 * false for any other record. */
static inline bool fdl_reader_read_cached(const fdl_reader *reader, int64_t index,
                                          fdl_record *record)
{
    if (!fdl_reader_verified(reader, index))
        return false;
    const fdl_address address = fdl_reader_locate(reader, index);
    const size_t row_size = reader->manifest.layout.row_size;
    const char *table = fdl_shard_cache_address(
        &reader->cache, address.shard, reader->manifest.shards[address.shard].table_offset);
    const fdl_row *row = (const fdl_row *)(table + (size_t)address.number * row_size);
    const char *text = table + row->text_offset;
    const char *payload =
        fdl_shard_cache_address(&reader->cache, address.shard, (int64_t)row->payload_offset);
    *record = (fdl_record){{
        [FDL_PART_NUMBERS] = {(const char *)(row + 1), (const char *)row + row_size},
        [FDL_PART_TEXT] = {text, text + row->text_size},
        [FDL_PART_PAYLOAD] = {payload, payload + row->payload_size},
    }};
    return true;
}

/* Prefetches the parts of a record that are in memory into the CPU's cache. */
void fdl_reader_prefetch(const fdl_reader *reader, int64_t index);

#endif
