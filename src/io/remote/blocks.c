#include "io/remote/blocks.h"

#include <stdlib.h>

#include "core/base.h"
#include "io/open_files.h"

enum {
    MAX_FETCHES = 64, /* at the same time; each fetch uses three file descriptors */
    MAX_PREFETCH_BLOCKS = 32,
    REMEMBERED_MISSES = 256,
};

struct fdl_blocks {
    fdl_object *const *objects;
    int64_t count;
    fdl_disk_cache cache;
    fdl_block_use use;
    fdl_open_files *open;
    atomic_int_fast64_t recent_misses[REMEMBERED_MISSES]; /* each is a block's number + 1 */

    pthread_mutex_t lock; /* guards the members below, except `ends` */
    pthread_cond_t fetched;
    int64_t fetching[MAX_FETCHES];
    int fetch_count;
    int64_t ends[]; /* for each object, the number of the block after its last */
};

typedef struct block {
    fdl_blocks *owner;
    fdl_object *object;
    int64_t number, end; /* `end` is the number of the block after the object's last */
    int64_t offset, size;
} block;

/* If the server does not support ranges, the whole object is one block. */
static int64_t block_size(const fdl_object *object)
{
    return object->has_ranges ? FDL_BLOCK_SIZE : FDL_MAX(object->version.size, 1);
}

static block block_at(const fdl_blocks *self, int64_t object, int64_t offset)
{
    fdl_object *source = self->objects[object];
    const int64_t size = block_size(source), start = offset - offset % size;
    return (block){
        (fdl_blocks *)self, source, (object > 0 ? self->ends[object - 1] : 0) + offset / size,
        self->ends[object], start,  FDL_MIN(size, source->version.size - start)};
}

static block block_after(block self)
{
    self.number++;
    self.offset += self.size;
    self.size = FDL_MIN(self.size, self.object->version.size - self.offset);
    return self;
}

static XXH128_hash_t key_of(const block *self)
{
    const int64_t place[] = {(int64_t)self->object->key.high64, (int64_t)self->object->key.low64,
                             self->offset, self->size};
    return XXH3_128bits(place, sizeof place);
}

/* An open block uses disk space even after the cache has evicted it. So if the data exceeds the
 * cache, only a few blocks stay open. */
fdl_blocks *fdl_blocks_new(fdl_object *const *objects, int64_t count, const fdl_disk_cache *cache,
                           fdl_block_use use)
{
    fdl_blocks *self = calloc(1, sizeof *self + (size_t)count * sizeof self->ends[0]);
    if (!self)
        return NULL;
    *self = (fdl_blocks){objects,
                         count,
                         *cache,
                         use,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .fetched = PTHREAD_COND_INITIALIZER};
    int64_t total = 0, largest = FDL_BLOCK_SIZE;
    for (int64_t i = 0; i < count; i++) {
        const int64_t size = objects[i] ? block_size(objects[i]) : 1;
        self->ends[i] = total += objects[i] ? FDL_DIVIDE_UP(objects[i]->version.size, size) : 0;
        largest = FDL_MAX(largest, size);
    }
    self->open = fdl_open_files_new(
        total, use.exceeds_cache ? FDL_MAX(cache->limit / 8 / largest, 1) : total);
    if (self->open)
        return self;
    fdl_blocks_free(self);
    return NULL;
}

void fdl_blocks_free(fdl_blocks *blocks)
{
    if (blocks)
        fdl_open_files_free(blocks->open);
    free(blocks);
}

static fdl_status download(void *context, int descriptor, fdl_error *error)
{
    const block *self = context;
    return fdl_object_copy(self->object, self->offset, self->size, descriptor, 0, error);
}

/* Returns the block's index in `fetching`, or -1. */
static int find_fetch_locked(const fdl_blocks *self, int64_t number)
{
    int place = self->fetch_count - 1;
    while (place >= 0 && self->fetching[place] != number)
        place--;
    return place;
}

/* Releases the lock during the download. */
static fdl_status fetch_locked(block wanted, fdl_file *file, fdl_error *error)
{
    fdl_blocks *self = wanted.owner;
    self->fetching[self->fetch_count++] = wanted.number;
    pthread_mutex_unlock(&self->lock);
    const fdl_cache_entry entry = {key_of(&wanted), download, &wanted,
                                   &wanted.object->client->stopped};
    const fdl_status status = fdl_disk_cache_get(&self->cache, &entry, file, error);
    pthread_mutex_lock(&self->lock);
    const int place = find_fetch_locked(self, wanted.number);
    self->fetching[place] = self->fetching[--self->fetch_count];
    pthread_cond_broadcast(&self->fetched);
    return status;
}

/* If several workers want the same block, they are reading in order. So a worker that would only
 * wait prefetches a later block, and as many downloads run as the stage has workers. */
static void prefetch_locked(block ahead)
{
    fdl_blocks *self = ahead.owner;
    const int64_t max_distance =
        FDL_MIN(MAX_PREFETCH_BLOCKS, self->cache.limit / 8 / FDL_BLOCK_SIZE);
    const int64_t last = FDL_MIN(ahead.number + max_distance, ahead.end - 1);
    while (ahead.number < last && self->fetch_count < MAX_FETCHES) {
        ahead = block_after(ahead);
        if (find_fetch_locked(self, ahead.number) >= 0 ||
            fdl_disk_cache_has(&self->cache, key_of(&ahead)))
            continue;
        fdl_file file;
        if (fetch_locked(ahead, &file, NULL) == FDL_OK)
            fdl_file_close(&file);
        return;
    }
}

/* If the data exceeds the cache, a block is probably evicted before it is read again, so only the
 * wanted bytes are downloaded. But a second miss of the same block soon after the first shows that
 * the reads lie close together, and then the whole block is fetched. */
static bool is_worth_fetching(const block *wanted)
{
    fdl_blocks *self = wanted->owner;
    return !self->use.exceeds_cache || !wanted->object->has_ranges ||
           atomic_exchange(&self->recent_misses[wanted->number % REMEMBERED_MISSES],
                           wanted->number + 1) == wanted->number + 1;
}

/* Returns FDL_END if the block is not cached and is not worth fetching. */
static fdl_status open_block(const void *context, int *descriptor, fdl_error *error)
{
    const block *wanted = context;
    fdl_blocks *self = wanted->owner;
    fdl_file file;
    if (!fdl_disk_cache_find(&self->cache, key_of(wanted), &file)) {
        if (!is_worth_fetching(wanted))
            return FDL_END;
        pthread_mutex_lock(&self->lock);
        if (self->use.reads_all && find_fetch_locked(self, wanted->number) >= 0)
            prefetch_locked(*wanted);
        while (find_fetch_locked(self, wanted->number) >= 0 || self->fetch_count == MAX_FETCHES)
            pthread_cond_wait(&self->fetched, &self->lock);
        const fdl_status status = fetch_locked(*wanted, &file, error);
        pthread_mutex_unlock(&self->lock);
        FDL_TRY(status);
    }
    *descriptor = file.descriptor;
    return FDL_OK;
}

static fdl_status read_within(const block *from, int64_t offset, void *bytes, size_t size,
                              fdl_error *error)
{
    fdl_open_files *open = from->owner->open;
    int descriptor = -1;
    fdl_status status =
        fdl_open_files_acquire(open, from->number, open_block, from, &descriptor, error);
    if (status == FDL_END)
        return fdl_object_read(from->object, offset, bytes, size, error);
    FDL_TRY(status);
    status = fdl_read_at(descriptor, offset - from->offset, bytes, size, error);
    fdl_open_files_release(open, from->number, descriptor);
    return status;
}

fdl_status fdl_blocks_read(fdl_blocks *blocks, int64_t object, int64_t offset, void *bytes,
                           size_t size, fdl_error *error)
{
    for (int64_t at = offset, end = offset + (int64_t)size; at < end;) {
        const block from = block_at(blocks, object, at);
        const int64_t count = FDL_MIN(end, from.offset + from.size) - at;
        FDL_TRY(read_within(&from, at, (char *)bytes + (at - offset), (size_t)count, error));
        at += count;
    }
    return FDL_OK;
}

void fdl_blocks_drop(const fdl_blocks *blocks, int64_t object, int64_t offset, size_t size)
{
    for (int64_t at = offset; at < offset + (int64_t)size;) {
        const block damaged = block_at(blocks, object, at);
        fdl_disk_cache_drop(&blocks->cache, key_of(&damaged));
        at = damaged.offset + damaged.size;
    }
}
