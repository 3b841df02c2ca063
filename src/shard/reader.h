/* Reading verified records from one dataset, or from several as if they were one.
 *
 * Nothing in a shard is trusted before its checksum has matched, and LMDB's own pages are never
 * looked at. Any thread may read. Only the messages of opening name a file. */
#ifndef FDL_SHARD_READER_H
#define FDL_SHARD_READER_H

#include "shard/open_shards.h"
#include "shard/table_cache.h"

/* A zeroed one may be closed. */
typedef struct fdl_reader {
    fdl_arena arena;
    fdl_manifest manifest; /* with the shards of all datasets */
    int64_t *ends;         /* of each shard, as record numbers */
    int64_t records;
    int64_t size; /* of all files */
    fdl_open_shards *files;
    fdl_table_cache tables;
} fdl_reader;

/* Which record this is. */
typedef struct fdl_address {
    int64_t shard;
    int64_t number; /* within the shard */
} fdl_address;

/* Reads only the manifests. Up to `table_memory` bytes of tables will stay in memory. */
fdl_status fdl_reader_open(fdl_reader *reader, const char *const *folders, int folder_count,
                           size_t table_memory, fdl_error *error);

void fdl_reader_close(fdl_reader *reader);

fdl_address fdl_reader_locate(const fdl_reader *reader, int64_t index);

/* Gives the row, and all parts but the payload. They last until `scratch` is reset. */
fdl_status fdl_reader_row(const fdl_reader *reader, fdl_address address, fdl_arena *scratch,
                          const fdl_row **row, fdl_record *record, fdl_error *error);

/* Adds the payload to what fdl_reader_row() gave. */
fdl_status fdl_reader_payload(const fdl_reader *reader, fdl_address address, const fdl_row *row,
                              fdl_arena *scratch, fdl_record *record, fdl_error *error);

/* Checks every byte of a shard. */
fdl_status fdl_reader_verify(const fdl_reader *reader, int64_t shard, fdl_error *error);

#endif
