/* In a copy's file, the shard's bytes are followed by a flag byte for each record, and then one for
 * each span. A flag is set once its record or span has been written. A span's flag byte is also the
 * lock for downloading that span. A filler is a thread that downloads spans. */
#include "shard/format/shard_copies.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"
#include "core/thread.h"
#include "io/file.h"
#include "io/open_files.h"

enum {
    SPAN_SIZE = 16 << 20,
    FILLERS = 8,
    RECORDS_BEFORE_FILLING = 256, /* so that reading only a few batches downloads nothing extra */
    SAMPLED_FLAGS = 256,
};

typedef struct filler {
    fdl_shard_copies *owner;
    fdl_client *client; /* a separate client, so that no record waits behind a span */
    pthread_t thread;
    const fdl_shard_info *_Atomic filling; /* the shard being downloaded, or NULL */
} filler;

struct fdl_shard_copies {
    const fdl_shard *shards;
    fdl_object **objects;
    int64_t count;
    fdl_disk_cache cache;
    fdl_open_files *open;
    atomic_bool expects_all;
    atomic_int_fast64_t records_written, next_shard;

    /* Set only by the thread whose record write started the fillers. */
    filler fillers[FILLERS];
    int filler_count;
};

typedef struct copy {
    fdl_shard_copies *owner;
    int64_t shard;
    const fdl_shard_info *info;
    int descriptor;
} copy;

static int64_t count_spans(const fdl_shard_info *info)
{
    return FDL_DIVIDE_UP(info->size, SPAN_SIZE);
}

static int64_t record_flag(const copy *self, int64_t number)
{
    return self->info->size + number;
}

static int64_t span_flag(const copy *self, int64_t span)
{
    return record_flag(self, self->info->records) + span;
}

static bool flag_is_set(const copy *self, int64_t flag)
{
    char value = 0;
    return pread(self->descriptor, &value, 1, flag) == 1 && value;
}

static bool set_flag(const copy *self, int64_t flag)
{
    return pwrite(self->descriptor, "\1", 1, flag) == 1;
}

/* A copy that has been evicted from the disk cache must not keep growing. */
static bool may_grow(const copy *self)
{
    struct stat info;
    return fstat(self->descriptor, &info) == 0 && info.st_nlink > 0;
}

static fdl_status make_copy(void *context, int descriptor, fdl_error *error)
{
    const copy *self = context;
    return ftruncate(descriptor, span_flag(self, count_spans(self->info))) == 0
               ? FDL_OK
               : fdl_fail_errno(error, "make a copy");
}

static fdl_status open_copy(const void *context, int *descriptor, fdl_error *error)
{
    copy self = *(const copy *)context;
    const fdl_object *object = self.owner->objects[self.shard];
    const fdl_cache_entry entry = {object->key, make_copy, &self, &object->client->stopped};
    fdl_file file;
    FDL_TRY(fdl_disk_cache_get(&self.owner->cache, &entry, &file, error));
    /* Prevents reading ahead into the file's unwritten parts. */
    posix_fadvise(file.descriptor, 0, 0, POSIX_FADV_RANDOM);
    *descriptor = file.descriptor;
    return FDL_OK;
}

static bool acquire(fdl_shard_copies *owner, int64_t shard, copy *self)
{
    *self = (copy){owner, shard, &owner->shards[shard].info};
    return owner->objects[shard] && fdl_open_files_acquire(owner->open, shard, open_copy, self,
                                                           &self->descriptor, NULL) == FDL_OK;
}

static void release(const copy *self)
{
    fdl_open_files_release(self->owner->open, self->shard, self->descriptor);
}

fdl_shard_copies *fdl_shard_copies_new(const fdl_shard *shards, fdl_object **objects, int64_t count,
                                       const fdl_disk_cache *cache)
{
    fdl_shard_copies *self = malloc(sizeof *self);
    if (!self) {
        free(objects);
        return NULL;
    }
    *self = (fdl_shard_copies){shards, objects, count, *cache, fdl_open_files_new(count, count)};
    self->cache.in_place = true;
    if (self->open)
        return self;
    fdl_shard_copies_free(self);
    return NULL;
}

void fdl_shard_copies_free(fdl_shard_copies *copies)
{
    if (!copies)
        return;
    for (int i = 0; i < FILLERS; i++)
        fdl_client_stop(copies->fillers[i].client);
    for (int i = 0; i < copies->filler_count; i++)
        pthread_join(copies->fillers[i].thread, NULL);
    for (int i = 0; i < FILLERS; i++)
        fdl_client_free(copies->fillers[i].client);
    fdl_open_files_free(copies->open);
    free(copies->objects);
    free(copies);
}

void fdl_shard_copies_expect_all(fdl_shard_copies *copies)
{
    copies->expects_all = true;
}

/* Estimates this from the records that would lie in the span if all records had the same size. */
static bool is_mostly_cached(const copy *self, int64_t span)
{
    const int64_t records_per_span = FDL_DIVIDE_UP(self->info->records, count_spans(self->info));
    const int64_t count = FDL_MIN(records_per_span, SAMPLED_FLAGS);
    const int64_t first = FDL_MIN(span * records_per_span, self->info->records - count);
    char flags[SAMPLED_FLAGS];
    int64_t cached = 0;
    for (ssize_t i = pread(self->descriptor, flags, (size_t)count, record_flag(self, first));
         i-- > 0;)
        cached += flags[i] != 0;
    return 2 * cached > count;
}

static bool lock_span(const copy *self, int64_t span, int type)
{
    return fdl_lock_byte(self->descriptor, F_OFD_SETLK, type, span_flag(self, span));
}

/* Returns false after a server or disk error. The error is not reported: if it persists, the reads
 * of needed records will report it. */
static bool fill_span(const copy *self, int64_t span, fdl_client *client)
{
    if (!lock_span(self, span, F_WRLCK))
        return true;
    fdl_object object = fdl_object_through(self->owner->objects[self->shard], client);
    const int64_t offset = span * SPAN_SIZE, size = FDL_MIN(self->info->size - offset, SPAN_SIZE);
    const bool ok =
        flag_is_set(self, span_flag(self, span)) || is_mostly_cached(self, span) ||
        !may_grow(self) ||
        (fdl_object_copy(&object, offset, size, self->descriptor, offset, NULL) == FDL_OK &&
         set_flag(self, span_flag(self, span)));
    lock_span(self, span, F_UNLCK);
    return ok;
}

/* Each filler works on a different shard, because writers to the same file block each other. */
static void *fill(void *context)
{
    filler *self = context;
    fdl_shard_copies *owner = self->owner;
    bool ok = true;
    for (int64_t shard = 0; ok && (shard = owner->next_shard++) < owner->count;) {
        copy shard_copy;
        if (!acquire(owner, shard, &shard_copy))
            continue;
        self->filling = shard_copy.info;
        for (int64_t span = 0; ok && span < count_spans(shard_copy.info); span++)
            ok = !owner->objects[shard]->client->stopped &&
                 fill_span(&shard_copy, span, self->client);
        self->filling = NULL;
        release(&shard_copy);
    }
    return NULL;
}

static void start_filling(fdl_shard_copies *self, const fdl_client *model)
{
    for (; self->filler_count < FILLERS; self->filler_count++) {
        filler *next = &self->fillers[self->filler_count];
        next->owner = self;
        if (fdl_client_new_like(model, &next->client, NULL) != FDL_OK ||
            fdl_thread_create(&next->thread, fill, next) != 0)
            return;
    }
}

static bool is_cached(const copy *self, int64_t number, const fdl_row *row)
{
    const int64_t start = (int64_t)row->payload_offset, end = start + row->payload_size;
    int64_t span = start / SPAN_SIZE;
    while (span * SPAN_SIZE < end && flag_is_set(self, span_flag(self, span)))
        span++;
    return span * SPAN_SIZE >= end || flag_is_set(self, record_flag(self, number));
}

bool fdl_shard_copies_read(fdl_shard_copies *copies, int64_t shard, int64_t number,
                           const fdl_row *row, void *bytes)
{
    copy shard_copy;
    if (!acquire(copies, shard, &shard_copy))
        return false;
    const bool found = is_cached(&shard_copy, number, row) &&
                       fdl_read_at(shard_copy.descriptor, (int64_t)row->payload_offset, bytes,
                                   row->payload_size, NULL) == FDL_OK;
    release(&shard_copy);
    return found;
}

static bool is_being_filled(const fdl_shard_copies *self, int64_t shard)
{
    bool found = false;
    for (int i = 0; i < FILLERS; i++)
        found |= self->fillers[i].filling == &self->shards[shard].info;
    return found;
}

/* Skips a shard that a filler is working on. The write would wait for the filler's write, and the
 * filler will download the record anyway. */
void fdl_shard_copies_write(fdl_shard_copies *copies, int64_t shard, int64_t number,
                            const fdl_row *row, const void *bytes)
{
    copy shard_copy;
    if (is_being_filled(copies, shard) || !acquire(copies, shard, &shard_copy))
        return;
    if (may_grow(&shard_copy) && pwrite(shard_copy.descriptor, bytes, row->payload_size,
                                        (off_t)row->payload_offset) == (ssize_t)row->payload_size)
        set_flag(&shard_copy, record_flag(&shard_copy, number));
    release(&shard_copy);
    if (copies->expects_all && ++copies->records_written == RECORDS_BEFORE_FILLING)
        start_filling(copies, copies->objects[shard]->client);
}
