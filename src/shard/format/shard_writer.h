/* Writing one shard.
 *
 * Payloads go into LMDB in blocks of many records, which keeps its tree tiny and wastes no pages.
 * The table follows as the last value. It gives each payload's place in the file, so a reader
 * needs neither the tree nor a mapping. Messages leave out the path. */
#ifndef FDL_SHARD_FORMAT_SHARD_WRITER_H
#define FDL_SHARD_FORMAT_SHARD_WRITER_H

#include "core/blob.h"
#include "shard/format/manifest.h"

/* A zeroed one is ready to begin a shard, and so is one that has finished. */
typedef struct fdl_shard_writer {
    const fdl_layout *layout;
    const char *path;
    struct MDB_env *lmdb; /* NULL between shards */
    fdl_blob rows, text, block;
    int64_t records;
    int64_t placed; /* the records whose blocks are in the file */
    uint32_t block_count;
    size_t size; /* of all parts of all records */
} fdl_shard_writer;

/* `layout` and `path` stay as they are until the shard is finished. */
fdl_status fdl_shard_writer_begin(fdl_shard_writer *writer, const fdl_layout *layout,
                                  const char *path, fdl_error *error);

/* Whether a record of these sizes keeps the shard within `shard_size`, and its table in bounds. */
bool fdl_shard_writer_has_room(const fdl_shard_writer *writer, const size_t sizes[FDL_PART_COUNT],
                               size_t shard_size);

/* `sizes` are those of fdl_record_measure(), with the seek indexes' added to the payload. */
fdl_status fdl_shard_writer_add(fdl_shard_writer *writer, const fdl_tensor *values,
                                const fdl_tensor *seek_indexes, const size_t sizes[FDL_PART_COUNT],
                                fdl_error *error);

/* Waits until the file is on the disk, and fills in all of `shard` but its names. */
fdl_status fdl_shard_writer_finish(fdl_shard_writer *writer, fdl_shard *shard, fdl_error *error);

void fdl_shard_writer_free(fdl_shard_writer *writer);

#endif
