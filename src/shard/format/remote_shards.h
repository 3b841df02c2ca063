/* The shards of a manifest that lie on servers.
 *
 * A large record is a request of its own, so that a shuffled epoch waits for nothing that it does
 * not need, and is then kept in a sparse copy of its shard. Small records and tables come in
 * blocks. Since all of it has checksums, nothing is synced to the disk. Any thread may read. Only
 * the messages of opening name a shard. */
#ifndef FDL_SHARD_FORMAT_REMOTE_SHARDS_H
#define FDL_SHARD_FORMAT_REMOTE_SHARDS_H

#include "io/remote/client.h"
#include "shard/format/manifest.h"

typedef struct fdl_remote_shards fdl_remote_shards;

/* Checks that each is there, with the manifest's size. `whole` says that they will be read in
 * pieces that ignore records. The caller frees `*remote`, also on failure. */
fdl_status fdl_remote_shards_open(const fdl_manifest *manifest, fdl_client *client, bool whole,
                                  fdl_remote_shards **remote, fdl_error *error);

/* Takes NULL. */
void fdl_remote_shards_free(fdl_remote_shards *remote);

/* Says that most records will be wanted. */
void fdl_remote_shards_expect_all(fdl_remote_shards *remote);

/* Whether its small records do not all fit in the disk cache. */
bool fdl_remote_shards_outgrow_cache(const fdl_remote_shards *remote);

fdl_status fdl_remote_shards_read(fdl_remote_shards *remote, int64_t shard, int64_t offset,
                                  void *bytes, size_t size, fdl_error *error);

/* The same from the server, for bytes that were damaged in the cache, which forgets them. */
fdl_status fdl_remote_shards_reread(fdl_remote_shards *remote, int64_t shard, int64_t offset,
                                    void *bytes, size_t size, fdl_error *error);

/* Whether the shard's payloads come through the next call. */
bool fdl_remote_shards_go_by_record(const fdl_remote_shards *remote, int64_t shard);

/* The payload of the shard's record `number`. `*sound` says whether it has its checksum. */
fdl_status fdl_remote_shards_read_payload(fdl_remote_shards *remote, int64_t shard, int64_t number,
                                          const fdl_row *row, void *bytes, bool *sound,
                                          fdl_error *error);

/* Checks every byte that the server has of a shard, and keeps none. */
fdl_status fdl_remote_shard_verify(const fdl_shard *shard, fdl_client *client, fdl_error *error);

#endif
