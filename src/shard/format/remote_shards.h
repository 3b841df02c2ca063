/* Reads the shards of a manifest that are on servers.
 *
 * Each large record is fetched with its own request, so that a shuffled epoch never waits for bytes
 * that it does not need. The record is then cached in a sparse copy of its shard. Small records and
 * tables are fetched in blocks. All of this data has checksums, so cached data is never synced to
 * the disk.
 *
 * Any thread may read. Only errors from opening name a shard. */
#ifndef FDL_SHARD_FORMAT_REMOTE_SHARDS_H
#define FDL_SHARD_FORMAT_REMOTE_SHARDS_H

#include "io/remote/client.h"
#include "shard/format/manifest.h"

typedef struct fdl_remote_shards fdl_remote_shards;

/* Checks that each remote shard exists and has the size that the manifest gives. `whole` means that
 * the shards will be cached whole in memory, and so read in pieces that ignore record boundaries.
 * The caller frees `*remote`, also on failure. */
fdl_status fdl_remote_shards_open(const fdl_manifest *manifest, fdl_client *client, bool whole,
                                  fdl_remote_shards **remote, fdl_error *error);

/* Accepts NULL. */
void fdl_remote_shards_free(fdl_remote_shards *remote);

/* Declares that most records will be read. */
void fdl_remote_shards_expect_all(fdl_remote_shards *remote);

/* Whether the shards with small records are too large for the disk cache. */
bool fdl_remote_shards_exceed_cache(const fdl_remote_shards *remote);

fdl_status fdl_remote_shards_read(fdl_remote_shards *remote, int64_t shard, int64_t offset,
                                  void *bytes, size_t size, fdl_error *error);

/* Like fdl_remote_shards_read(), for bytes whose cached copy was damaged. Drops that copy and reads
 * from the server. */
fdl_status fdl_remote_shards_reread(fdl_remote_shards *remote, int64_t shard, int64_t offset,
                                    void *bytes, size_t size, fdl_error *error);

/* Whether the shard's payloads must be read with fdl_remote_shards_read_payload(). */
bool fdl_remote_shards_reads_by_record(const fdl_remote_shards *remote, int64_t shard);

/* Reads the payload of the shard's record `number`. `*valid` says whether its checksum matches. */
fdl_status fdl_remote_shards_read_payload(fdl_remote_shards *remote, int64_t shard, int64_t number,
                                          const fdl_row *row, void *bytes, bool *valid,
                                          fdl_error *error);

/* Downloads a whole shard and verifies its checksum, without caching anything. */
fdl_status fdl_remote_shard_verify(const fdl_shard *shard, fdl_client *client, fdl_error *error);

#endif
