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
    MIN_SHARE = 2,
};

typedef struct entry {
    atomic_int descriptor; /* changed under the lock */
    int users;             /* under the lock; not counted if every file may stay open */
} entry;

struct fdl_open_files {
    int64_t count;
    int64_t share; /* how many may be open */
    pthread_mutex_t lock;
    entry **ring;   /* the open ones, and NULL in the rest of the share; under the lock */
    int64_t oldest; /* in the ring; under the lock */
    entry files[];
};

static atomic_int_fast64_t shares_taken;

/* Half of what is left, so that sets that open later get some too. With thousands of sets nothing
 * is left, and the later ones open a file for each read. */
static int64_t take_share(int64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const int64_t left = (int64_t)FDL_MIN(limit.rlim_cur, INT32_MAX) / 2 - shares_taken;
    const int64_t share = FDL_MIN(wanted, FDL_MAX(left / 2, FDL_CLAMP(left, 0, MIN_SHARE)));
    shares_taken += share;
    return share;
}

fdl_open_files *fdl_open_files_new(int64_t count, int64_t most)
{
    fdl_open_files *self = malloc(sizeof *self + (size_t)count * sizeof self->files[0]);
    if (!self)
        return NULL;
    *self = (fdl_open_files){count, take_share(FDL_MIN(count, most)), PTHREAD_MUTEX_INITIALIZER};
    for (int64_t i = 0; i < count; i++)
        self->files[i] = (entry){CLOSED};
    self->ring = calloc((size_t)self->share + 1, sizeof(entry *));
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
    shares_taken -= files->share;
    pthread_mutex_destroy(&files->lock);
    free(files->ring);
    free(files);
}

/* Gives `file` the place of the oldest that is not in use, if there is one. Returns the descriptor
 * that this displaced, or CLOSED. */
static int admit_locked(fdl_open_files *self, entry *file, int descriptor)
{
    for (int64_t tried = 0; tried < self->share && file->descriptor == CLOSED; tried++) {
        entry **place = &self->ring[self->oldest];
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

static int borrow_if_open(fdl_open_files *self, entry *file)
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
fdl_status fdl_open_files_borrow(fdl_open_files *files, int64_t number, fdl_opener open,
                                 const void *context, int *descriptor, fdl_error *error)
{
    *descriptor = borrow_if_open(files, &files->files[number]);
    if (*descriptor != CLOSED)
        return FDL_OK;
    if (!open)
        return FDL_END;
    FDL_TRY(open(context, descriptor, error));
    fcntl(*descriptor, F_SETFL, O_NOATIME); /* quickens each read; only the owner may */
    pthread_mutex_lock(&files->lock);
    const int displaced = admit_locked(files, &files->files[number], *descriptor);
    pthread_mutex_unlock(&files->lock);
    if (displaced != CLOSED)
        close(displaced);
    return FDL_OK;
}

void fdl_open_files_give_back(fdl_open_files *files, int64_t number, int descriptor)
{
    entry *file = &files->files[number];
    if (file->descriptor != descriptor) {
        close(descriptor);
    } else if (files->share < files->count) {
        pthread_mutex_lock(&files->lock);
        file->users--;
        pthread_mutex_unlock(&files->lock);
    }
}
