#include "formats/records/file_queue.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "core/thread.h"
#include "io/disk_cache.h"

enum {
    SEATS = FDL_MAX_FILES_AHEAD + 2,
    FIRST_DISTANCE = 1,
};

typedef struct seat {
    const fdl_file_queue *queue;
    int64_t number; /* of its file, or -1 */
    pthread_t thread;
    bool has_thread;
    atomic_bool ready; /* until then, the rest is its thread's */
    fdl_record_files files;
    fdl_status status;
    fdl_error error;
} seat;

struct fdl_file_queue {
    const fdl_names *paths;
    const fdl_format *format;
    fdl_client *client;
    int distance;
    int64_t room, largest; /* in the cache, and of the files so far */
    seat seats[SEATS];
    uint64_t versions[]; /* by file; 0 until it has been read */
};

fdl_file_queue *fdl_file_queue_new(const fdl_names *paths, const fdl_format *format,
                                   fdl_client *client)
{
    fdl_file_queue *self = calloc(1, sizeof *self + (size_t)paths->count * sizeof(uint64_t));
    if (!self)
        return NULL;
    fdl_disk_cache cache = {0};
    fdl_disk_cache_open_data(&cache, NULL); /* a file that needs it will say why it cannot */
    *self = (fdl_file_queue){paths, format, client, FIRST_DISTANCE, cache.limit / 2, 1};
    for (int i = 0; i < SEATS; i++)
        self->seats[i] = (seat){self, -1, .ready = true};
    return self;
}

static void await(seat *self)
{
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
}

static void vacate(seat *self)
{
    await(self);
    fdl_record_files_close(&self->files);
    self->files = (fdl_record_files){0};
    self->number = -1;
}

void fdl_file_queue_free(fdl_file_queue *queue)
{
    for (int i = 0; queue && i < SEATS; i++)
        vacate(&queue->seats[i]);
    free(queue);
}

/* Reading no bytes opens the file, so that it stays even if the cache needs its room. */
static fdl_status open_file(seat *self)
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
    seat *self = context;
    self->status = open_file(self);
    self->ready = true;
    return NULL;
}

static seat *find_seat(fdl_file_queue *self, int64_t number)
{
    for (seat *own = self->seats; own < self->seats + SEATS; own++) {
        if (own->number == number)
            return own;
    }
    return NULL;
}

/* A download that is no longer wanted goes on, and is waited for only if seats run out. */
static void vacate_unwanted(fdl_file_queue *self, const int64_t *wanted, int count)
{
    int spare = 0;
    for (seat *own = self->seats; own < self->seats + SEATS; own++) {
        bool is_wanted = false;
        for (int i = 0; i < count; i++)
            is_wanted |= own->number == wanted[i];
        if (!is_wanted && (own->ready || ++spare > SEATS - count))
            vacate(own);
    }
}

static void begin(fdl_file_queue *self, int64_t number)
{
    if (find_seat(self, number))
        return;
    seat *own = find_seat(self, -1);
    own->number = number;
    own->ready = false;
    own->has_thread = fdl_thread_create(&own->thread, prepare, own) == 0;
    if (!own->has_thread)
        prepare(own);
}

static void look_ahead(fdl_file_queue *self, const int64_t *coming)
{
    const int count = 1 + (int)FDL_CLAMP(self->room / self->largest - 1, 0, self->distance);
    vacate_unwanted(self, coming, count);
    for (int i = 0; i < count; i++)
        begin(self, coming[i]);
}

fdl_status fdl_file_queue_take(fdl_file_queue *queue, const int64_t coming[1 + FDL_MAX_FILES_AHEAD],
                               const fdl_record_files **files, fdl_error *error)
{
    const seat *expected = find_seat(queue, coming[0]);
    if (expected && !expected->ready)
        queue->distance = FDL_MIN(2 * queue->distance, FDL_MAX_FILES_AHEAD);
    look_ahead(queue, coming);
    seat *own = find_seat(queue, coming[0]);
    await(own);
    if (expected && own->status == FDL_ERROR_SYSTEM) { /* that may have been long ago */
        vacate(own);
        own->number = coming[0];
        prepare(own);
    }
    if (own->status != FDL_OK)
        return fdl_fail(error, own->status, "%s", own->error.message);
    queue->largest = FDL_MAX(queue->largest, own->files.size);
    const fdl_record_file *file = own->files.files;
    uint64_t *version = &queue->versions[coming[0]];
    if (*version && *version != (file->key.low64 | 1))
        return fdl_fail(error, FDL_ERROR_SYSTEM, "%s has changed since an earlier pass read it",
                        file->path);
    *version = file->key.low64 | 1;
    *files = &own->files;
    return FDL_OK;
}
