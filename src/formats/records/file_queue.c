#include "formats/records/file_queue.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "core/thread.h"
#include "io/disk_cache.h"

enum {
    SLOT_COUNT = FDL_MAX_FILES_AHEAD + 2,
    INITIAL_DISTANCE = 1,
};

typedef struct slot {
    const fdl_file_queue *queue;
    int64_t number; /* of the slot's file, or -1 if the slot is free */
    pthread_t thread;
    bool has_thread;
    atomic_bool ready; /* until this is set, only the slot's thread may use the fields below */
    fdl_record_files files;
    fdl_status status;
    fdl_error error;
} slot;

struct fdl_file_queue {
    const fdl_names *paths;
    const fdl_format *format;
    fdl_client *client;
    int distance;
    int64_t cache_budget, largest_file; /* bytes of disk cache to use; the largest size so far */
    slot slots[SLOT_COUNT];
    uint64_t versions[]; /* for each file; 0 until the file has been read */
};

fdl_file_queue *fdl_file_queue_new(const fdl_names *paths, const fdl_format *format,
                                   fdl_client *client)
{
    fdl_file_queue *self = calloc(1, sizeof *self + (size_t)paths->count * sizeof(uint64_t));
    if (!self)
        return NULL;
    fdl_disk_cache cache = {0};
    /* A failure is reported later, by a file that needs the cache. */
    fdl_disk_cache_open_data(&cache, NULL);
    *self = (fdl_file_queue){paths, format, client, INITIAL_DISTANCE, cache.limit / 2, 1};
    for (int i = 0; i < SLOT_COUNT; i++)
        self->slots[i] = (slot){self, -1, .ready = true};
    return self;
}

static void join_thread(slot *self)
{
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
}

static void clear_slot(slot *self)
{
    join_thread(self);
    fdl_record_files_close(&self->files);
    self->files = (fdl_record_files){0};
    self->number = -1;
}

void fdl_file_queue_free(fdl_file_queue *queue)
{
    for (int i = 0; queue && i < SLOT_COUNT; i++)
        clear_slot(&queue->slots[i]);
    free(queue);
}

/* The empty read opens the file, so that it stays readable even if the disk cache evicts it. */
static fdl_status open_file(slot *self)
{
    const fdl_file_queue *queue = self->queue;
    fdl_record_files *files = &self->files;
    FDL_TRY(fdl_record_files_open_one(files, fdl_names_at(queue->paths, self->number),
                                      queue->format, queue->client, &self->error));
    const fdl_status status = fdl_record_files_read(files, files->files, (fdl_extent){0}, NULL,
                                                    &queue->client->stopped, &self->error);
    return status == FDL_OK ? FDL_OK
                            : fdl_fail_within(&self->error, status, "%s: ", files->files->path);
}

static void *prepare(void *context)
{
    slot *self = context;
    self->status = open_file(self);
    self->ready = true;
    return NULL;
}

static slot *find_slot(fdl_file_queue *self, int64_t number)
{
    for (slot *entry = self->slots; entry < self->slots + SLOT_COUNT; entry++) {
        if (entry->number == number)
            return entry;
    }
    return NULL;
}

/* A download that is no longer wanted keeps running. It is waited for only if slots run out. */
static void clear_unwanted(fdl_file_queue *self, const int64_t *wanted, int count)
{
    int unwanted = 0;
    for (slot *entry = self->slots; entry < self->slots + SLOT_COUNT; entry++) {
        bool is_wanted = false;
        for (int i = 0; i < count; i++)
            is_wanted |= entry->number == wanted[i];
        if (!is_wanted && (entry->ready || ++unwanted > SLOT_COUNT - count))
            clear_slot(entry);
    }
}

static void start_file(fdl_file_queue *self, int64_t number)
{
    if (find_slot(self, number))
        return;
    slot *entry = find_slot(self, -1);
    entry->number = number;
    entry->ready = false;
    entry->has_thread = fdl_thread_create(&entry->thread, prepare, entry) == 0;
    if (!entry->has_thread)
        prepare(entry);
}

static void prefetch_files(fdl_file_queue *self, const int64_t *upcoming)
{
    const int count =
        1 + (int)FDL_CLAMP(self->cache_budget / self->largest_file - 1, 0, self->distance);
    clear_unwanted(self, upcoming, count);
    for (int i = 0; i < count; i++)
        start_file(self, upcoming[i]);
}

fdl_status fdl_file_queue_next(fdl_file_queue *queue,
                               const int64_t upcoming[1 + FDL_MAX_FILES_AHEAD],
                               const fdl_record_files **files, fdl_error *error)
{
    const slot *expected = find_slot(queue, upcoming[0]);
    if (expected && !expected->ready)
        queue->distance = FDL_MIN(2 * queue->distance, FDL_MAX_FILES_AHEAD);
    prefetch_files(queue, upcoming);
    slot *entry = find_slot(queue, upcoming[0]);
    join_thread(entry);
    if (expected && entry->status == FDL_ERROR_SYSTEM) { /* the failure may be old, so try again */
        clear_slot(entry);
        entry->number = upcoming[0];
        prepare(entry);
    }
    if (entry->status != FDL_OK)
        return fdl_fail(error, entry->status, "%s", entry->error.message);
    queue->largest_file = FDL_MAX(queue->largest_file, entry->files.size);
    const fdl_record_file *file = entry->files.files;
    uint64_t *version = &queue->versions[upcoming[0]];
    if (*version && *version != (file->key.low64 | 1))
        return fdl_fail(error, FDL_ERROR_SYSTEM, "%s has changed since an earlier pass read it",
                        file->path);
    *version = file->key.low64 | 1;
    *files = &entry->files;
    return FDL_OK;
}
