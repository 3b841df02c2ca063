/* Looking into a dataset without running a pipeline on it.
 *
 * Any thread may make any call on a dataset, except that closing it must overlap no other call. */
#ifndef FEEDLINE_DATASET_H
#define FEEDLINE_DATASET_H

#include <stdbool.h>

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_dataset fdl_dataset;

typedef struct fdl_shard_info {
    const char *file; /* its name in the dataset's folder */
    int64_t records;
    int64_t size; /* of the file, in bytes */
} fdl_shard_info;

typedef struct fdl_dataset_info {
    int version; /* of the format */
    int64_t records;
    int64_t size; /* of all shards, in bytes */
    int column_count;
    const fdl_column *const *columns;
    int64_t shard_count;
    const fdl_shard_info *const *shards;
    bool seek_index; /* some of its JPEGs have one */
} fdl_dataset_info;

/* Whether `path` is a folder with a dataset's manifest or first shard, sound or not. */
FDL_API bool fdl_is_dataset(const char *path);

/* The name of the source whose `path` this could be: a folder, a file, a pattern or a URL. NULL if
 * it looks like no data that Feedline reads. */
FDL_API const char *fdl_recognise(const char *path);

/* Fails with FDL_ERROR_DATA if `path` is a file in a well-known format that no source reads, such
 * as Parquet, zip or HDF5. The message names the format and the way to read it. */
FDL_API fdl_status fdl_check_format(const char *path, fdl_error *error);

/* Reads the manifest, and touches no shard. On failure, `*dataset` is NULL. */
FDL_API fdl_status fdl_dataset_open(const char *path, fdl_dataset **dataset, fdl_error *error);

/* Takes NULL. */
FDL_API void fdl_dataset_close(fdl_dataset *dataset);

/* Valid until closing. */
FDL_API const fdl_dataset_info *fdl_dataset_describe(const fdl_dataset *dataset);

/* A record's stored content hash, which leaves out labels and paths. It reads no payload. */
FDL_API fdl_status fdl_dataset_hash(fdl_dataset *dataset, int64_t index, uint8_t hash[16],
                                    fdl_error *error);

/* Checks every record and every other byte of one shard. Damage is FDL_ERROR_DATA. */
FDL_API fdl_status fdl_dataset_verify(fdl_dataset *dataset, int64_t shard, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
