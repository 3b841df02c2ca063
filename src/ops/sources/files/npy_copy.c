#include "ops/sources/files/npy_copy.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/sample.h"
#include "ops/sources/files/kept_rows.h"
#include "ops/sources/files/npy_rows.h"

enum {
    BLOCK_SIZE = 16 << 20,
    MAX_BLOCK_ROWS = 4096,
    NANOSECONDS_FOR_BYTE = 1, /* that making the copy takes, roughly */
    MAX_SCATTERED_RUN = 4,    /* rows; longer runs of neighbours are quick without a copy */
};

typedef enum copy_state {
    MISSING,
    BEING_MADE,
    READY,
    GIVEN_UP,
} copy_state;

struct fdl_npy_copy {
    const fdl_record_files *files;
    int64_t row_size, size;
    fdl_disk_cache cache;
    XXH128_hash_t key;
    fdl_open_files *open; /* the copy is its one file */
    fdl_gather *gather;
    _Atomic copy_state state;
    atomic_int_fast64_t scattered_time; /* in nanoseconds */
    const atomic_bool *stopped;         /* while it is being made */
};

static fdl_status find_copy(const void *context, int *descriptor, fdl_error *error)
{
    const fdl_npy_copy *self = context;
    fdl_file file;
    if (!fdl_disk_cache_find(&self->cache, self->key, &file))
        return FDL_END;
    *descriptor = file.descriptor;
    if ((int64_t)file.size == self->size)
        return FDL_OK;
    fdl_file_close(&file);
    fdl_disk_cache_drop(&self->cache, self->key);
    return FDL_END;
}

static fdl_status acquire(const void *context, int64_t number, int *descriptor, fdl_error *error)
{
    const fdl_npy_copy *self = context;
    return fdl_open_files_acquire(self->open, number, find_copy, self, descriptor, error);
}

fdl_status fdl_npy_copy_open(fdl_npy_copy **copy, const fdl_record_files *files, fdl_error *error)
{
    const int64_t row_size = fdl_record_files_locate(files, 0, &(int64_t){0})->index.stride;
    const int64_t size = files->records * row_size;
    int64_t cached_size = size;
    XXH128_hash_t key = XXH3_128bits("npy in C's order, 1", 19);
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        const XXH128_hash_t both[] = {key, file->key};
        key = XXH3_128bits(both, sizeof both);
        cached_size += fdl_record_file_is_copied(file) ? file->size : 0;
    }
    fdl_disk_cache cache;
    if (fdl_disk_cache_open_data(&cache, NULL) != FDL_OK || cached_size > cache.limit)
        return FDL_OK;
    fdl_npy_copy *self = *copy = malloc(sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    *self = (fdl_npy_copy){files,
                           row_size,
                           size,
                           cache,
                           key,
                           fdl_open_files_new(1, 1),
                           .state = fdl_disk_cache_has(&cache, key) ? READY : MISSING};
    self->gather = self->open ? fdl_gather_new(self->open, 1, size, acquire, self) : NULL;
    return self->gather ? FDL_OK : fdl_fail_memory(error);
}

void fdl_npy_copy_close(fdl_npy_copy *copy)
{
    if (!copy)
        return;
    fdl_gather_free(copy->gather);
    fdl_open_files_free(copy->open);
    free(copy);
}

/* Refuses a copy before any of it is written. */
static fdl_status check_room(int descriptor, uint64_t size, fdl_error *error)
{
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0 || size > disk.f_bavail * disk.f_frsize / 2)
        return fdl_fail(error, FDL_ERROR_SYSTEM, "it would take over half of the free disk");
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur)
        return fdl_fail(error, FDL_ERROR_SYSTEM, "it would be larger than `ulimit -f` allows");
    return FDL_OK;
}

static fdl_status write_blocks(const fdl_npy_copy *self, int descriptor, fdl_arena *scratch,
                               fdl_error *error)
{
    const int64_t records = self->files->records;
    const int64_t block_rows = FDL_CLAMP(BLOCK_SIZE / self->row_size, 1, MAX_BLOCK_ROWS);
    for (int64_t first = 0; first < records; first += block_rows) {
        if (self->stopped && *self->stopped)
            return fdl_fail(error, FDL_CANCELLED, "the run has stopped");
        const int64_t count = FDL_MIN(block_rows, records - first);
        const size_t size = (size_t)(count * self->row_size);
        fdl_arena_reset(scratch);
        char *rows = fdl_arena_alloc(scratch, size);
        if (!rows)
            return fdl_fail_memory(error);
        fdl_read_context context = {self->files, .scratch = scratch};
        FDL_TRY(fdl_npy_read_range(&context, first, count, rows, error));
        FDL_TRY(fdl_write_all(descriptor, rows, size, error));
    }
    return FDL_OK;
}

static fdl_status write_copy(void *context, int descriptor, fdl_error *error)
{
    const fdl_npy_copy *self = context;
    FDL_TRY(check_room(descriptor, (uint64_t)self->size, error));
    fdl_arena scratch = {0};
    const fdl_status status = write_blocks(self, descriptor, &scratch, error);
    fdl_arena_free(&scratch);
    return status;
}

static void make_copy(fdl_npy_copy *self, const fdl_sample *sample)
{
    if (!atomic_compare_exchange_strong(&self->state, &(copy_state){MISSING}, BEING_MADE))
        return;
    self->stopped = sample->stopped;
    const fdl_cache_entry entry = {self->key, write_copy, self, self->stopped};
    fdl_file file;
    fdl_error error;
    const fdl_status status = fdl_disk_cache_get(&self->cache, &entry, &file, &error);
    if (status == FDL_OK)
        fdl_file_close(&file);
    else if (status != FDL_CANCELLED)
        fdl_log(sample->op->run->log, FDL_LOG_WARNING,
                "%s: shuffled rows in Fortran's order stay slow, since no copy in C's order could "
                "be made in the disk cache: %s; save numpy.ascontiguousarray() of the array",
                sample->op->name, error.message);
    self->state = status == FDL_OK ? READY : status == FDL_CANCELLED ? MISSING : GIVEN_UP;
}

static int64_t find_runs(const fdl_npy_copy *self, const int64_t *records, int64_t count,
                         fdl_file_part *runs)
{
    int64_t run_count = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || records[i] != records[i - 1] + 1)
            runs[run_count++] = (fdl_file_part){0, records[i] * self->row_size, 0};
        runs[run_count - 1].size += self->row_size;
    }
    return run_count;
}

static bool read_runs(fdl_npy_copy *self, const fdl_file_part *runs, int64_t count, char *to)
{
    int descriptor = -1;
    if (acquire(self, 0, &descriptor, NULL) != FDL_OK)
        return false;
    const int64_t gathered = fdl_gather_read(self->gather, runs, count, to);
    struct stat info;
    bool is_whole = gathered == 0 || (fstat(descriptor, &info) == 0 && info.st_size == self->size);
    for (int64_t i = 0; is_whole && i < count; to += runs[i++].size)
        is_whole = i < gathered || fdl_read_at(descriptor, runs[i].offset, to, (size_t)runs[i].size,
                                               NULL) == FDL_OK;
    fdl_open_files_release(self->open, 0, descriptor);
    if (!is_whole)
        fdl_disk_cache_drop(&self->cache, self->key);
    return is_whole;
}

fdl_status fdl_npy_copy_read(fdl_npy_copy *copy, fdl_read_context *context, const int64_t *records,
                             int64_t count, char *to, fdl_error *error)
{
    if (!copy || copy->state == GIVEN_UP || !context->sample)
        return fdl_npy_read_rows(context, records, count, to, error);
    fdl_file_part *runs = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *runs);
    if (!runs)
        return fdl_fail_memory(error);
    const int64_t run_count = find_runs(copy, records, count, runs);
    if (copy->state == READY) {
        if (!fdl_rows_have_changed(copy->files, records, count) &&
            read_runs(copy, runs, run_count, to))
            return FDL_OK;
        copy->state = GIVEN_UP;
    }
    const int64_t start = fdl_now();
    FDL_TRY(fdl_npy_read_rows(context, records, count, to, error));
    if (count > run_count * MAX_SCATTERED_RUN)
        return FDL_OK;
    copy->scattered_time += fdl_now() - start;
    if (copy->scattered_time >= copy->size * NANOSECONDS_FOR_BYTE)
        make_copy(copy, context->sample);
    return FDL_OK;
}
