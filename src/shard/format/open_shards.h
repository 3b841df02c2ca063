/* The shards' files, opened when they are first read and never mapped, so that one that shrinks
 * gives an error and no signal. Any thread may read. */
#ifndef FDL_SHARD_FORMAT_OPEN_SHARDS_H
#define FDL_SHARD_FORMAT_OPEN_SHARDS_H

#include "shard/format/remote_shards.h"

typedef struct fdl_open_shards fdl_open_shards;

/* `shards` must outlive it. NULL when out of memory. */
fdl_open_shards *fdl_open_shards_new(const fdl_shard *shards, int64_t count);

/* Takes NULL. */
void fdl_open_shards_free(fdl_open_shards *files);

/* Says where those with a URL are read, which must come before any is. */
void fdl_open_shards_connect(fdl_open_shards *files, fdl_remote_shards *remote);

/* All `size` bytes must be there. As with the next, the message leaves out the path. */
fdl_status fdl_open_shards_read(fdl_open_shards *files, int64_t shard, int64_t offset, void *bytes,
                                size_t size, fdl_error *error);

/* Checks that the file that is being read still has the manifest's size. */
fdl_status fdl_open_shards_check(fdl_open_shards *files, int64_t shard, fdl_error *error);

/* Asks the kernel to start reading these bytes. */
void fdl_open_shards_prefetch(fdl_open_shards *files, int64_t shard, int64_t offset, int64_t size);

fdl_status fdl_shard_check_size(const fdl_shard *shard, int64_t size, fdl_error *error);

/* Checks that a local shard exists with the manifest's size, without opening it. */
fdl_status fdl_shard_check(const fdl_shard *shard, fdl_error *error);

#endif
