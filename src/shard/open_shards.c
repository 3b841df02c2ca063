#include "shard/open_shards.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"
#include "io/file.h"

enum {
    CLOSED = -1,
    LEAST_SHARE = 2,
    /* The kernel cuts a request off at the device's readahead size, which is rarely below this. */
    LARGEST_ANNOUNCEMENT = 128 << 10,
};

typedef struct shard_file {
    atomic_int descriptor; /* changed under the lock */
    int users;             /* under the lock; not counted if every shard may stay open */
} shard_file;

struct fdl_open_shards {
    const fdl_shard *shards;
    int64_t count;
    int64_t share; /* how many may be open */
    pthread_mutex_t lock;
    shard_file **ring; /* the open ones, and NULL in the rest of the share; under the lock */
    int64_t oldest;    /* in the ring; under the lock */
    shard_file files[];
};

static atomic_int_fast64_t shares_taken;

/* Half of what is left, so that readers that open later get some too. */
static int64_t take_share(int64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const int64_t left = (int64_t)FDL_MIN(limit.rlim_cur, INT32_MAX) / 2 - shares_taken;
    const int64_t share = FDL_MIN(wanted, FDL_MAX(left / 2, LEAST_SHARE));
    shares_taken += share;
    return share;
}

fdl_open_shards *fdl_open_shards_new(const fdl_shard *shards, int64_t count)
{
    fdl_open_shards *self = malloc(sizeof *self + (size_t)count * sizeof self->files[0]);
    if (!self)
        return NULL;
    *self = (fdl_open_shards){shards, count, take_share(count), PTHREAD_MUTEX_INITIALIZER};
    for (int64_t i = 0; i < count; i++)
        self->files[i] = (shard_file){CLOSED};
    self->ring = calloc((size_t)self->share, sizeof(shard_file *));
    if (self->ring)
        return self;
    fdl_open_shards_free(self);
    return NULL;
}

void fdl_open_shards_free(fdl_open_shards *files)
{
    if (!files)
        return;
    for (int64_t i = 0; i < files->count; i++) {
        if (files->files[i].descriptor != CLOSED)
            close(files->files[i].descriptor);
    }
    shares_taken -= files->share;
    pthread_mutex_destroy(&files->lock);
    free(files->ring);
    free(files);
}

/* Gives `file` the place of the oldest that is not in use, if there is one. Returns the descriptor
 * that this displaced, or CLOSED. */
static int admit_locked(fdl_open_shards *self, shard_file *file, int descriptor)
{
    for (int64_t tried = 0; tried < self->share && file->descriptor == CLOSED; tried++) {
        shard_file **place = &self->ring[self->oldest];
        self->oldest = (self->oldest + 1) % self->share;
        if (*place && (*place)->users > 0)
            continue;
        const int displaced = *place ? atomic_exchange(&(*place)->descriptor, CLOSED) : CLOSED;
        *place = file;
        file->descriptor = descriptor;
        file->users = 1;
        return displaced;
    }
    return CLOSED;
}

static int borrow_if_open(fdl_open_shards *self, shard_file *file)
{
    if (self->share == self->count)
        return file->descriptor;
    pthread_mutex_lock(&self->lock);
    const int descriptor = file->descriptor;
    file->users += descriptor != CLOSED;
    pthread_mutex_unlock(&self->lock);
    return descriptor;
}

/* Opening and closing can be slow, so they happen outside the lock. A descriptor that finds no
 * place, or loses the race for it, is the borrower's alone. */
static fdl_status borrow(fdl_open_shards *self, int64_t shard, int *descriptor, fdl_error *error)
{
    *descriptor = borrow_if_open(self, &self->files[shard]);
    if (*descriptor != CLOSED)
        return FDL_OK;
    fdl_file opened;
    FDL_TRY(fdl_file_open(&opened, self->shards[shard].path, error));
    *descriptor = opened.descriptor;
    fcntl(opened.descriptor, F_SETFL, O_NOATIME); /* quickens each read; only the owner may */
    pthread_mutex_lock(&self->lock);
    const int displaced = admit_locked(self, &self->files[shard], opened.descriptor);
    pthread_mutex_unlock(&self->lock);
    if (displaced != CLOSED)
        close(displaced);
    return FDL_OK;
}

static void give_back(fdl_open_shards *self, int64_t shard, int descriptor)
{
    shard_file *file = &self->files[shard];
    if (file->descriptor != descriptor) {
        close(descriptor);
    } else if (self->share < self->count) {
        pthread_mutex_lock(&self->lock);
        file->users--;
        pthread_mutex_unlock(&self->lock);
    }
}

static fdl_status read_at(int descriptor, int64_t offset, char *bytes, size_t size,
                          fdl_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = TEMP_FAILURE_RETRY(
            pread(descriptor, bytes + done, size - done, offset + (int64_t)done));
        if (count < 0)
            return fdl_fail_errno(error, "read the shard");
        if (count == 0)
            return fdl_fail(error, FDL_ERROR_DATA, "the shard is cut off");
        done += (size_t)count;
    }
    return FDL_OK;
}

fdl_status fdl_open_shards_read(fdl_open_shards *files, int64_t shard, int64_t offset, void *bytes,
                                size_t size, fdl_error *error)
{
    int descriptor = CLOSED;
    FDL_TRY(borrow(files, shard, &descriptor, error));
    const fdl_status status = read_at(descriptor, offset, bytes, size, error);
    give_back(files, shard, descriptor);
    return status;
}

void fdl_open_shards_announce(fdl_open_shards *files, int64_t shard, int64_t offset, int64_t size)
{
    int descriptor = CLOSED;
    if (borrow(files, shard, &descriptor, NULL) != FDL_OK)
        return; /* reading will say why */
    for (int64_t done = 0; done < size; done += LARGEST_ANNOUNCEMENT)
        posix_fadvise(descriptor, offset + done, FDL_MIN(size - done, LARGEST_ANNOUNCEMENT),
                      POSIX_FADV_WILLNEED);
    give_back(files, shard, descriptor);
}

static fdl_status check_size(const fdl_shard *shard, int64_t size, fdl_error *error)
{
    if (size == shard->info.size)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the shard is %s: it has %" PRId64 " bytes, but the manifest says %" PRId64,
                    size < shard->info.size ? "cut off or swapped" : "swapped or has grown", size,
                    shard->info.size);
}

fdl_status fdl_open_shards_check(fdl_open_shards *files, int64_t shard, fdl_error *error)
{
    int descriptor = CLOSED;
    FDL_TRY(borrow(files, shard, &descriptor, error));
    struct stat info;
    const fdl_status status = fstat(descriptor, &info) == 0
                                  ? check_size(&files->shards[shard], info.st_size, error)
                                  : fdl_fail_errno(error, "examine the shard");
    give_back(files, shard, descriptor);
    return status;
}

fdl_status fdl_shard_check(const fdl_shard *shard, fdl_error *error)
{
    struct stat info;
    return stat(shard->path, &info) == 0 ? check_size(shard, info.st_size, error)
                                         : fdl_fail_errno(error, "find the shard");
}
