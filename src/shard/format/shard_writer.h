/* Writes one shard.
 *
 * Payloads are stored in LMDB in blocks of many records, which keeps LMDB's tree tiny and wastes no
 * pages. The table is stored as the last value. It gives each payload's offset in the file, so a
 * reader needs neither the tree nor a memory mapping. Error messages omit the path. */
#ifndef FDL_SHARD_FORMAT_SHARD_WRITER_H
#define FDL_SHARD_FORMAT_SHARD_WRITER_H

#include "core/blob.h"
#include "shard/format/manifest.h"

/* A writer can begin a shard when it is zero-initialised, and again after it has finished a
 * shard. */
typedef struct fdl_shard_writer {
    const fdl_layout *layout;
    const char *path;
    struct MDB_env *lmdb; /* NULL between shards */
    fdl_blob rows, text, block;
    int64_t records;
    int64_t stored_records; /* how many records have had their block written */
    uint32_t block_count;
    size_t size; /* of all parts of all records */
} fdl_shard_writer;

/* `layout` and `path` must stay valid and unchanged until the shard is finished. */
fdl_status fdl_shard_writer_begin(fdl_shard_writer *writer, const fdl_layout *layout,
                                  const char *path, fdl_error *error);

/* Whether the shard stays within `shard_size`, and its table within the limit for tables, if a
 * record with these part sizes is added. */
bool fdl_shard_writer_fits(const fdl_shard_writer *writer, const size_t sizes[FDL_PART_COUNT],
                           size_t shard_size);

/* `sizes` come from fdl_record_measure(), with the size of the seek indexes added to the
 * payload's. */
fdl_status fdl_shard_writer_add(fdl_shard_writer *writer, const fdl_tensor *values,
                                const fdl_tensor *seek_indexes, const size_t sizes[FDL_PART_COUNT],
                                fdl_error *error);

/* Syncs the file to the disk, and fills in every field of `shard` except its names. */
fdl_status fdl_shard_writer_finish(fdl_shard_writer *writer, fdl_shard *shard, fdl_error *error);

void fdl_shard_writer_free(fdl_shard_writer *writer);

#endif
