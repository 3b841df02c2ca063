/* Sparse copies of remote shards in the disk cache, which fill as records come.
 *
 * A request for one record costs several times the CPU that its bytes do in a long one. So a few
 * connections may also fetch long spans in the background; they are few so that they get little of
 * a link that the records in demand need. Ranks share the copies and that work. Nothing here fails,
 * since a record that is not kept only costs another request. Any thread may use it. */
#ifndef FDL_SHARD_FORMAT_SHARD_COPIES_H
#define FDL_SHARD_FORMAT_SHARD_COPIES_H

#include "io/disk_cache.h"
#include "io/remote/object.h"
#include "shard/format/manifest.h"

typedef struct fdl_shard_copies fdl_shard_copies;

/* Shards whose object is NULL get no copy. It takes over `objects`, the array alone. NULL when out
 * of memory. */
fdl_shard_copies *fdl_shard_copies_new(const fdl_shard *shards, fdl_object **objects, int64_t count,
                                       const fdl_disk_cache *cache);

/* Takes NULL. */
void fdl_shard_copies_free(fdl_shard_copies *copies);

/* Says that most records will be wanted, so that spans are worth fetching. */
void fdl_shard_copies_expect_all(fdl_shard_copies *copies);

/* The payload of the shard's record `number`, unchecked. False if it is not there. */
bool fdl_shard_copies_recall(fdl_shard_copies *copies, int64_t shard, int64_t number,
                             const fdl_row *row, void *bytes);

void fdl_shard_copies_keep(fdl_shard_copies *copies, int64_t shard, int64_t number,
                           const fdl_row *row, const void *bytes);

#endif
