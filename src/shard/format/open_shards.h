/* Reads bytes from a dataset's shard files, each of which is opened on first use.
 *
 * Only the kernel copies from the files, so a file that shrinks causes an error and not a signal.
 * Any thread may read. */
#ifndef FDL_SHARD_FORMAT_OPEN_SHARDS_H
#define FDL_SHARD_FORMAT_OPEN_SHARDS_H

#include "io/gather.h"
#include "shard/format/remote_shards.h"

typedef struct fdl_open_shards fdl_open_shards;

/* `shards` must outlive the result. They have `size` bytes together. Returns NULL when out of
 * memory. */
fdl_open_shards *fdl_open_shards_new(const fdl_shard *shards, int64_t count, int64_t size);

/* Accepts NULL. */
void fdl_open_shards_free(fdl_open_shards *files);

/* Sets the reader for the shards that have a URL. Call this before reading any of those shards. */
void fdl_open_shards_connect(fdl_open_shards *files, fdl_remote_shards *remote);

/* Fails if the file ends before `size` bytes. Error messages of this function and the next omit the
 * path. */
fdl_status fdl_open_shards_read(fdl_open_shards *files, int64_t shard, int64_t offset, void *bytes,
                                size_t size, fdl_error *error);

/* fdl_gather_read() for local shards. */
int64_t fdl_open_shards_gather(fdl_open_shards *files, const fdl_file_part *parts, int64_t count,
                               char *to);

/* Checks that the open file still has the size that the manifest gives. */
fdl_status fdl_open_shards_check(fdl_open_shards *files, int64_t shard, fdl_error *error);

/* Asks the kernel to start reading these bytes. */
void fdl_open_shards_prefetch(fdl_open_shards *files, int64_t shard, int64_t offset, int64_t size);

/* Checks that a local shard exists and has the size that the manifest gives, without opening it. */
fdl_status fdl_shard_check(const fdl_shard *shard, fdl_error *error);

#endif
