/* Inspects a dataset without running a pipeline on it.
 *
 * Any thread may make any call on a dataset, except that fdl_dataset_close() must not overlap
 * another call. */
#ifndef FEEDLINE_DATASET_H
#define FEEDLINE_DATASET_H

#include <stdbool.h>

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_dataset fdl_dataset;

typedef struct fdl_shard_info {
    const char *file; /* the file's name in the dataset's folder */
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
    bool seek_index; /* at least one JPEG in the dataset has a seek index */
} fdl_dataset_info;

/* Returns whether `path` is a folder that has a dataset's manifest or first shard. It does not
 * check whether they are damaged. */
FDL_API bool fdl_is_dataset(const char *path);

/* Guesses which source can read `path`, and returns that source's name. `path` may be a folder, a
 * file, a pattern or a URL. Returns NULL if it does not look like data that Feedline reads. */
FDL_API const char *fdl_recognise(const char *path);

/* Fails with FDL_ERROR_DATA if `path` is a file in a well-known format that no source reads, such
 * as Parquet, zip or HDF5. The message names the format and says how to read it. */
FDL_API fdl_status fdl_check_format(const char *path, fdl_error *error);

/* Reads only the manifest, and no shard. On failure, `*dataset` is NULL. */
FDL_API fdl_status fdl_dataset_open(const char *path, fdl_dataset **dataset, fdl_error *error);

/* Accepts NULL. */
FDL_API void fdl_dataset_close(fdl_dataset *dataset);

/* The result is valid until the dataset is closed. */
FDL_API const fdl_dataset_info *fdl_dataset_describe(const fdl_dataset *dataset);

/* Gets a record's stored content hash, which does not cover labels and paths. The record's payload
 * is not read. */
FDL_API fdl_status fdl_dataset_hash(fdl_dataset *dataset, int64_t index, uint8_t hash[16],
                                    fdl_error *error);

/* Checks every byte of one shard, including all its records. Returns FDL_ERROR_DATA if the shard is
 * damaged. */
FDL_API fdl_status fdl_dataset_verify(fdl_dataset *dataset, int64_t shard, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
