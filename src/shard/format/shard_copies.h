/* Sparse copies of remote shards in the disk cache, which fill up as records are downloaded.
 *
 * Fetching a record with its own request costs several times the CPU of fetching the same bytes
 * within a long request. So a few background connections may also download long spans of the
 * shards. There are only a few, so that they take little bandwidth from the records that are needed
 * now. Ranks share the copies and the background work.
 *
 * No function here reports an error, because a record that is not cached only costs another
 * request. Any thread may use the copies. */
#ifndef FDL_SHARD_FORMAT_SHARD_COPIES_H
#define FDL_SHARD_FORMAT_SHARD_COPIES_H

#include "io/disk_cache.h"
#include "io/remote/object.h"
#include "shard/format/manifest.h"

typedef struct fdl_shard_copies fdl_shard_copies;

/* Shards whose object is NULL get no copy. Takes ownership of the array `objects`, but not of the
 * objects in it. Returns NULL when out of memory. */
fdl_shard_copies *fdl_shard_copies_new(const fdl_shard *shards, fdl_object **objects, int64_t count,
                                       const fdl_disk_cache *cache);

/* Accepts NULL. */
void fdl_shard_copies_free(fdl_shard_copies *copies);

/* Declares that most records will be read, which makes background downloads worthwhile. */
void fdl_shard_copies_expect_all(fdl_shard_copies *copies);

/* Reads the payload of the shard's record `number`, without verifying it. Returns false if the
 * payload is not cached. */
bool fdl_shard_copies_read(fdl_shard_copies *copies, int64_t shard, int64_t number,
                           const fdl_row *row, void *bytes);

void fdl_shard_copies_write(fdl_shard_copies *copies, int64_t shard, int64_t number,
                            const fdl_row *row, const void *bytes);

#endif
