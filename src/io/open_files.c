#include "io/open_files.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base.h"

enum {
    CLOSED = -1,
    MIN_QUOTA = 2,
};

typedef struct entry {
    atomic_int descriptor; /* changed under the lock */
    int users;             /* under the lock; not counted if every file may stay open */
} entry;

struct fdl_open_files {
    int64_t count;
    int64_t quota; /* how many files may be open at once */
    pthread_mutex_t lock;
    entry **ring;   /* `quota` slots, each an open file or NULL; under the lock */
    int64_t oldest; /* an index into the ring; under the lock */
    entry files[];
};

static atomic_int_fast64_t total_quota;

/* A set gets up to about half of the descriptors that are left, so that later sets get some too.
 * With thousands of sets none are left, and the later sets open a file for each read. */
static int64_t reserve_quota(int64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const int64_t left = (int64_t)FDL_MIN(limit.rlim_cur, INT32_MAX) / 2 - total_quota;
    const int64_t quota = FDL_MIN(wanted, FDL_MAX(left / 2, FDL_CLAMP(left, 0, MIN_QUOTA)));
    total_quota += quota;
    return quota;
}

fdl_open_files *fdl_open_files_new(int64_t count, int64_t max_open)
{
    fdl_open_files *self = malloc(sizeof *self + (size_t)count * sizeof self->files[0]);
    if (!self)
        return NULL;
    *self =
        (fdl_open_files){count, reserve_quota(FDL_MIN(count, max_open)), PTHREAD_MUTEX_INITIALIZER};
    for (int64_t i = 0; i < count; i++)
        self->files[i] = (entry){CLOSED};
    self->ring = calloc((size_t)self->quota + 1, sizeof(entry *));
    if (self->ring)
        return self;
    fdl_open_files_free(self);
    return NULL;
}

void fdl_open_files_free(fdl_open_files *files)
{
    if (!files)
        return;
    for (int64_t i = 0; i < files->count; i++) {
        if (files->files[i].descriptor != CLOSED)
            close(files->files[i].descriptor);
    }
    total_quota -= files->quota;
    pthread_mutex_destroy(&files->lock);
    free(files->ring);
    free(files);
}

/* Puts `file` in the ring slot of the oldest file that is not in use, if there is such a slot.
 * Returns the evicted file's descriptor, or CLOSED. */
static int insert_locked(fdl_open_files *self, entry *file, int descriptor)
{
    for (int64_t tried = 0; tried < self->quota && file->descriptor == CLOSED; tried++) {
        entry **slot = &self->ring[self->oldest];
        self->oldest = (self->oldest + 1) % self->quota;
        if (*slot && (*slot)->users > 0)
            continue;
        const int evicted = *slot ? atomic_exchange(&(*slot)->descriptor, CLOSED) : CLOSED;
        *slot = file;
        file->descriptor = descriptor;
        file->users = 1;
        return evicted;
    }
    return CLOSED;
}

static int acquire_if_open(fdl_open_files *self, entry *file)
{
    if (self->quota == self->count)
        return file->descriptor;
    pthread_mutex_lock(&self->lock);
    const int descriptor = file->descriptor;
    file->users += descriptor != CLOSED;
    pthread_mutex_unlock(&self->lock);
    return descriptor;
}

/* Opening and closing can be slow, so they happen outside the lock. A new descriptor is not cached
 * if the ring has no free slot, or if another thread opened the file first. It is then closed on
 * release. */
fdl_status fdl_open_files_acquire(fdl_open_files *files, int64_t number, fdl_opener open,
                                  const void *context, int *descriptor, fdl_error *error)
{
    *descriptor = acquire_if_open(files, &files->files[number]);
    if (*descriptor != CLOSED)
        return FDL_OK;
    if (!open)
        return FDL_END;
    FDL_TRY(open(context, descriptor, error));
    fcntl(*descriptor, F_SETFL, O_NOATIME); /* speeds up reads; works only for the file's owner */
    pthread_mutex_lock(&files->lock);
    const int evicted = insert_locked(files, &files->files[number], *descriptor);
    pthread_mutex_unlock(&files->lock);
    if (evicted != CLOSED)
        close(evicted);
    return FDL_OK;
}

void fdl_open_files_release(fdl_open_files *files, int64_t number, int descriptor)
{
    entry *file = &files->files[number];
    if (file->descriptor != descriptor) {
        close(descriptor);
    } else if (files->quota < files->count) {
        pthread_mutex_lock(&files->lock);
        file->users--;
        pthread_mutex_unlock(&files->lock);
    }
}
