/* A dataset's manifest: the JSON file that lists its columns and shards. */
#ifndef FDL_SHARD_FORMAT_MANIFEST_H
#define FDL_SHARD_FORMAT_MANIFEST_H

#include <feedline/dataset.h>

#include <inttypes.h>

#include "core/error.h"
#include "io/remote/client.h"
#include "shard/format/record.h"

#define FDL_MANIFEST_FILE "manifest.json"
#define FDL_FORMAT_NAME "feedline-shards"
#define FDL_FORMAT_VERSION 1

typedef struct fdl_shard {
    fdl_shard_info info;
    const char *path;  /* absolute, since the program may change its working folder */
    const char *url;   /* NULL for a local shard; otherwise `path` is this URL without secrets */
    uint64_t checksum; /* of the whole file */
    uint64_t id;       /* a hash of the shard's records, which ties each row to this shard */
    int64_t table_offset, table_size;
    bool indexed; /* the shard's payloads may end with seek indexes */
} fdl_shard;

typedef struct fdl_manifest {
    fdl_layout layout;
    fdl_shard *shards;
    int64_t shard_count;
    bool indexed; /* at least one shard is `indexed` */
} fdl_manifest;

/* Whether a row's text and payload lie inside its shard. Check this before using the row's
 * offsets. */
static inline bool fdl_row_fits(const fdl_row *row, const fdl_shard *shard)
{
    const uint64_t table_size = (uint64_t)shard->table_size, size = (uint64_t)shard->info.size;
    return row->text_offset <= table_size && row->text_size <= table_size - row->text_offset &&
           row->payload_offset <= size && row->payload_size <= size - row->payload_offset &&
           row->payload_offset % FDL_PART_ALIGNMENT == 0;
}

/* Whether the folder has a manifest of this format, even a damaged one. */
bool fdl_manifest_exists(const char *folder);

/* The result is allocated in `arena`. `client` is needed only if `folder` is a URL. Error messages
 * name the file. */
fdl_status fdl_manifest_read(fdl_manifest *manifest, const char *folder, fdl_client *client,
                             fdl_arena *arena, fdl_error *error);

/* Reads each folder's manifest, and lists all their shards in order. Refuses datasets whose columns
 * or class names differ, because a label would then have two meanings. */
fdl_status fdl_manifests_join(fdl_manifest *joined, const char *const *folders, int count,
                              fdl_client *client, fdl_arena *arena, fdl_error *error);

/* Writes a new manifest file and syncs it to the disk. */
fdl_status fdl_manifest_write(const fdl_manifest *manifest, const char *folder, fdl_error *error);

/* Refuses column names that a manifest cannot store, which are those that are not UTF-8. */
fdl_status fdl_manifest_check_names(const fdl_layout *layout, fdl_error *error);

/* Checks that a shard file has the size that the manifest gives. */
static inline fdl_status fdl_shard_check_size(const fdl_shard *shard, int64_t size,
                                              fdl_error *error)
{
    if (size == shard->info.size)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the shard is %s: it has %" PRId64 " bytes, but the manifest says %" PRId64,
                    size < shard->info.size ? "cut off or swapped" : "swapped or has grown", size,
                    shard->info.size);
}

#endif
