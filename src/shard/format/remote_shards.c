#include "shard/format/remote_shards.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/thread.h"
#include "io/remote/blocks.h"
#include "io/remote/download.h"
#include "shard/format/checksum.h"
#include "shard/format/shard_copies.h"

enum {
    LARGE_RECORD = 32 << 10, /* mean size; below it, a request's overhead outweighs its transfer */
};

struct fdl_remote_shards {
    const fdl_shard *shards;
    int64_t count;
    bool whole, exceed_cache;
    fdl_object **objects; /* NULL for a local shard */
    fdl_blocks *blocks;
    fdl_shard_copies *copies;
};

static fdl_status examine(const fdl_shard *shard, fdl_client *client, fdl_object **object,
                          fdl_error *error)
{
    FDL_TRY(fdl_object_new(client, shard->url, object, error));
    FDL_TRY(fdl_object_examine(*object, (char[FDL_OBJECT_HEAD_SIZE]){0}, error));
    (*object)->key.low64 ^= shard->checksum;
    return fdl_shard_check_size(shard, (*object)->version.size, error);
}

typedef struct examine_job {
    fdl_remote_shards *remote;
    fdl_client *client;
    atomic_int_fast64_t next;
    pthread_mutex_t lock; /* guards the fields below */
    int64_t failed;       /* the first shard that failed, or the shard count */
    fdl_status status;
    fdl_error *error;
} examine_job;

static void *examine_shards(void *context)
{
    examine_job *self = context;
    fdl_remote_shards *remote = self->remote;
    fdl_error error;
    for (int64_t i = 0; (i = self->next++) < remote->count;) {
        const fdl_shard *shard = &remote->shards[i];
        const fdl_status status =
            shard->url ? examine(shard, self->client, &remote->objects[i], &error) : FDL_OK;
        pthread_mutex_lock(&self->lock);
        if (status != FDL_OK && i < self->failed) {
            self->next = remote->count;
            self->failed = i;
            self->status = fdl_fail(self->error, status, "%s: %s", shard->path, error.message);
        }
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

bool fdl_remote_shards_reads_by_record(const fdl_remote_shards *remote, int64_t shard)
{
    const fdl_shard *listed = &remote->shards[shard];
    return listed->url && !remote->whole && remote->objects[shard]->has_ranges &&
           (listed->info.size - listed->table_size) / listed->info.records >= LARGE_RECORD;
}

/* In a shuffled epoch, an evicted record is as likely to be needed as the record that replaced it,
 * so eviction gains nothing. The first shards get copies, as many as fit. The large records of the
 * other shards are never cached. */
static fdl_shard_copies *plan_copies(const fdl_remote_shards *self, const fdl_disk_cache *cache,
                                     int64_t free_space)
{
    fdl_object **copied = calloc((size_t)self->count, sizeof(fdl_object *));
    for (int64_t i = 0; copied && i < self->count; i++) {
        if (fdl_remote_shards_reads_by_record(self, i) &&
            (free_space -= self->shards[i].info.size) >= 0)
            copied[i] = self->objects[i];
    }
    return copied ? fdl_shard_copies_new(self->shards, copied, self->count, cache) : NULL;
}

static fdl_status divide_cache(fdl_remote_shards *self, fdl_error *error)
{
    fdl_disk_cache cache;
    FDL_TRY(fdl_disk_cache_open_data(&cache, error));
    cache.durable = false;
    int64_t free_space = cache.limit - cache.limit / 8;
    bool reads_all = false;
    for (int64_t i = 0; i < self->count; i++) {
        const fdl_shard *shard = &self->shards[i];
        if (fdl_remote_shards_reads_by_record(self, i)) {
            free_space -=
                FDL_MIN(shard->table_size + 2 * (int64_t)FDL_BLOCK_SIZE, shard->info.size);
        } else if (shard->url) {
            free_space -= shard->info.size;
            reads_all = true;
        }
    }
    self->exceed_cache = reads_all && free_space < 0;
    self->blocks = fdl_blocks_new(self->objects, self->count, &cache,
                                  (fdl_block_use){reads_all, free_space < 0});
    self->copies = plan_copies(self, &cache, free_space);
    return self->blocks && self->copies ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_remote_shards_open(const fdl_manifest *manifest, fdl_client *client, bool whole,
                                  fdl_remote_shards **remote, fdl_error *error)
{
    fdl_remote_shards *self = *remote = calloc(1, sizeof *self);
    if (!self || !(self->objects = calloc((size_t)manifest->shard_count, sizeof(fdl_object *))))
        return fdl_fail_memory(error);
    self->shards = manifest->shards;
    self->count = manifest->shard_count;
    self->whole = whole;
    examine_job job = {self, client, .lock = PTHREAD_MUTEX_INITIALIZER, .failed = self->count,
                       .error = error};
    fdl_threads_run(examine_shards, &job, (int)FDL_MIN(self->count, FDL_DOWNLOADERS));
    FDL_TRY(job.status);
    return divide_cache(self, error);
}

void fdl_remote_shards_free(fdl_remote_shards *remote)
{
    if (!remote)
        return;
    fdl_shard_copies_free(remote->copies);
    fdl_blocks_free(remote->blocks);
    for (int64_t i = 0; i < remote->count; i++)
        fdl_object_free(remote->objects[i]);
    free(remote->objects);
    free(remote);
}

void fdl_remote_shards_expect_all(fdl_remote_shards *remote)
{
    fdl_shard_copies_expect_all(remote->copies);
}

bool fdl_remote_shards_exceed_cache(const fdl_remote_shards *remote)
{
    return remote->exceed_cache;
}

fdl_status fdl_remote_shards_read(fdl_remote_shards *remote, int64_t shard, int64_t offset,
                                  void *bytes, size_t size, fdl_error *error)
{
    return fdl_blocks_read(remote->blocks, shard, offset, bytes, size, error);
}

fdl_status fdl_remote_shards_reread(fdl_remote_shards *remote, int64_t shard, int64_t offset,
                                    void *bytes, size_t size, fdl_error *error)
{
    fdl_blocks_drop(remote->blocks, shard, offset, size);
    return fdl_object_read(remote->objects[shard], offset, bytes, size, error);
}

static bool checksum_matches(const fdl_row *row, const void *payload)
{
    return XXH3_64bits(payload, row->payload_size) == row->payload_checksum;
}

fdl_status fdl_remote_shards_read_payload(fdl_remote_shards *remote, int64_t shard, int64_t number,
                                          const fdl_row *row, void *bytes, bool *valid,
                                          fdl_error *error)
{
    *valid = fdl_shard_copies_read(remote->copies, shard, number, row, bytes) &&
             checksum_matches(row, bytes);
    if (*valid)
        return FDL_OK;
    FDL_TRY(fdl_object_read(remote->objects[shard], (int64_t)row->payload_offset, bytes,
                            row->payload_size, error));
    *valid = checksum_matches(row, bytes);
    if (*valid)
        fdl_shard_copies_write(remote->copies, shard, number, row, bytes);
    return FDL_OK;
}

static fdl_status add_to_hash(void *state, int64_t at, const char *bytes, size_t size,
                              fdl_error *error)
{
    if (at == 0)
        XXH3_64bits_reset(state);
    XXH3_64bits_update(state, bytes, size);
    return FDL_OK;
}

fdl_status fdl_remote_shard_verify(const fdl_shard *shard, fdl_client *client, fdl_error *error)
{
    XXH3_state_t *state = XXH3_createState();
    fdl_object *object = NULL;
    fdl_status status = state ? examine(shard, client, &object, error) : fdl_fail_memory(error);
    if (status == FDL_OK)
        status = fdl_download_run(&(fdl_download){object, 0, shard->info.size, add_to_hash, state},
                                  error);
    if (status == FDL_OK && XXH3_64bits_digest(state) != shard->checksum)
        status =
            fdl_fail(error, FDL_ERROR_DATA,
                     "its checksum is wrong: the shard is damaged, or was swapped for another");
    fdl_object_free(object);
    XXH3_freeState(state);
    return status;
}
