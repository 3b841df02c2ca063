/* A copy is followed by a mark for each record and then for each span: a byte that is set once that
 * is there. A span's mark is also the lock for fetching it. */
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
    RECORDS_BEFORE_FILLING = 256, /* a look at the first few batches should not download more */
    SAMPLED_MARKS = 256,
};

typedef struct filler {
    fdl_shard_copies *owner;
    fdl_client *client; /* its own, so that no record waits behind a span */
    pthread_t thread;
    const fdl_shard_info *_Atomic filling; /* or NULL */
} filler;

struct fdl_shard_copies {
    const fdl_shard *shards;
    fdl_object **objects;
    int64_t count;
    fdl_disk_cache cache;
    fdl_open_files *open;
    atomic_bool expects_all;
    atomic_int_fast64_t kept, next_shard;

    /* The thread that kept the record which started them writes these. */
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

static int64_t record_mark(const copy *self, int64_t number)
{
    return self->info->size + number;
}

static int64_t span_mark(const copy *self, int64_t span)
{
    return record_mark(self, self->info->records) + span;
}

static bool is_marked(const copy *self, int64_t mark)
{
    char value = 0;
    return pread(self->descriptor, &value, 1, mark) == 1 && value;
}

static bool set_mark(const copy *self, int64_t mark)
{
    return pwrite(self->descriptor, "\1", 1, mark) == 1;
}

/* One that has had to make room for other data must not go on growing. */
static bool may_grow(const copy *self)
{
    struct stat info;
    return fstat(self->descriptor, &info) == 0 && info.st_nlink > 0;
}

static fdl_status make_copy(void *context, int descriptor, fdl_error *error)
{
    const copy *self = context;
    return ftruncate(descriptor, span_mark(self, count_spans(self->info))) == 0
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
    posix_fadvise(file.descriptor, 0, 0, POSIX_FADV_RANDOM); /* or it would read the holes ahead */
    *descriptor = file.descriptor;
    return FDL_OK;
}

static bool borrow(fdl_shard_copies *owner, int64_t shard, copy *self)
{
    *self = (copy){owner, shard, &owner->shards[shard].info};
    return owner->objects[shard] && fdl_open_files_borrow(owner->open, shard, open_copy, self,
                                                          &self->descriptor, NULL) == FDL_OK;
}

static void give_back(const copy *self)
{
    fdl_open_files_give_back(self->owner->open, self->shard, self->descriptor);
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

/* It goes by the records that would lie there if all had one size. */
static bool is_mostly_there(const copy *self, int64_t span)
{
    const int64_t each = FDL_DIVIDE_UP(self->info->records, count_spans(self->info));
    const int64_t count = FDL_MIN(each, SAMPLED_MARKS);
    const int64_t first = FDL_MIN(span * each, self->info->records - count);
    char marks[SAMPLED_MARKS];
    int64_t there = 0;
    for (ssize_t i = pread(self->descriptor, marks, (size_t)count, record_mark(self, first));
         i-- > 0;)
        there += marks[i] != 0;
    return 2 * there > count;
}

static bool lock_span(const copy *self, int64_t span, int type)
{
    return fdl_lock_byte(self->descriptor, F_OFD_SETLK, type, span_mark(self, span));
}

/* False if the server or the disk has trouble, which the records in demand will meet or not. */
static bool fill_span(const copy *self, int64_t span, fdl_client *client)
{
    if (!lock_span(self, span, F_WRLCK))
        return true;
    fdl_object object = fdl_object_through(self->owner->objects[self->shard], client);
    const int64_t offset = span * SPAN_SIZE, size = FDL_MIN(self->info->size - offset, SPAN_SIZE);
    const bool goes_on =
        is_marked(self, span_mark(self, span)) || is_mostly_there(self, span) || !may_grow(self) ||
        (fdl_object_copy(&object, offset, size, self->descriptor, offset, NULL) == FDL_OK &&
         set_mark(self, span_mark(self, span)));
    lock_span(self, span, F_UNLCK);
    return goes_on;
}

/* Each takes a shard to itself, since writers to one file wait for each other. */
static void *fill(void *context)
{
    filler *self = context;
    fdl_shard_copies *owner = self->owner;
    bool goes_on = true;
    for (int64_t shard = 0; goes_on && (shard = owner->next_shard++) < owner->count;) {
        copy own;
        if (!borrow(owner, shard, &own))
            continue;
        self->filling = own.info;
        for (int64_t span = 0; goes_on && span < count_spans(own.info); span++)
            goes_on =
                !owner->objects[shard]->client->stopped && fill_span(&own, span, self->client);
        self->filling = NULL;
        give_back(&own);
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

static bool is_there(const copy *self, int64_t number, const fdl_row *row)
{
    const int64_t start = (int64_t)row->payload_offset, end = start + row->payload_size;
    int64_t span = start / SPAN_SIZE;
    while (span * SPAN_SIZE < end && is_marked(self, span_mark(self, span)))
        span++;
    return span * SPAN_SIZE >= end || is_marked(self, record_mark(self, number));
}

bool fdl_shard_copies_recall(fdl_shard_copies *copies, int64_t shard, int64_t number,
                             const fdl_row *row, void *bytes)
{
    copy own;
    if (!borrow(copies, shard, &own))
        return false;
    const bool found =
        is_there(&own, number, row) && fdl_read_at(own.descriptor, (int64_t)row->payload_offset,
                                                   bytes, row->payload_size, NULL) == FDL_OK;
    give_back(&own);
    return found;
}

static bool is_being_filled(const fdl_shard_copies *self, int64_t shard)
{
    bool found = false;
    for (int i = 0; i < FILLERS; i++)
        found |= self->fillers[i].filling == &self->shards[shard].info;
    return found;
}

/* A write would wait for that of a filler, which will bring the record anyway. */
void fdl_shard_copies_keep(fdl_shard_copies *copies, int64_t shard, int64_t number,
                           const fdl_row *row, const void *bytes)
{
    copy own;
    if (is_being_filled(copies, shard) || !borrow(copies, shard, &own))
        return;
    if (may_grow(&own) && pwrite(own.descriptor, bytes, row->payload_size,
                                 (off_t)row->payload_offset) == (ssize_t)row->payload_size)
        set_mark(&own, record_mark(&own, number));
    give_back(&own);
    if (copies->expects_all && ++copies->kept == RECORDS_BEFORE_FILLING)
        start_filling(copies, copies->objects[shard]->client);
}
