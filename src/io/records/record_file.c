#include "io/records/record_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "core/base.h"
#include "core/error.h"
#include "io/disk_cache.h"
#include "io/records/kept_index.h"

#define NANOSECONDS INT64_C(1000000000)
#define INDEXES_LIMIT (INT64_C(4) << 30)

enum {
    CLOCK_TICK = 20000000, /* in nanoseconds; file times move on at least so often */
};

static int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec);
}

static fdl_status check_stored(const fdl_record_file *file, int descriptor, fdl_error *error)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return fdl_fail_errno(error, "examine the file");
    if (info.st_size == file->stored_size && nanoseconds_of(info.st_mtim) == file->modified)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA, "the file has %s since the pipeline was opened",
                    info.st_size < file->stored_size ? "been cut off" : "changed");
}

fdl_status fdl_record_file_check(const fdl_record_file *file, int descriptor, fdl_error *error)
{
    return file->packing == FDL_PLAIN ? check_stored(file, descriptor, error) : FDL_OK;
}

static fdl_status open_stored(const fdl_record_file *file, fdl_file *stored, fdl_error *error)
{
    FDL_TRY(fdl_file_open(stored, file->absolute, error));
    const fdl_status status = check_stored(file, stored->descriptor, error);
    if (status != FDL_OK)
        fdl_file_close(stored);
    return status;
}

typedef struct copying {
    const fdl_record_file *file;
    const atomic_bool *stopped;
    fdl_disk_cache cache;
    int descriptor;
} copying;

static fdl_status write_copy(void *context, const char *bytes, size_t size, fdl_error *error)
{
    const copying *self = context;
    if (fdl_write_all(self->descriptor, bytes, size, error) == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, FDL_ERROR_SYSTEM,
                           "unpacking it into %s: ", self->cache.folder.chars);
}

static fdl_status make_copy(void *context, int descriptor, fdl_error *error)
{
    copying *self = context;
    self->descriptor = descriptor;
    fdl_file stored;
    FDL_TRY(open_stored(self->file, &stored, error));
    const fdl_unpacking job = {&stored,       self->file->packing, self->cache.limit,
                               self->stopped, write_copy,          self};
    fdl_status status = fdl_unpack(&job, error);
    if (status == FDL_OK)
        status = check_stored(self->file, stored.descriptor, error);
    fdl_file_close(&stored);
    return status;
}

fdl_status fdl_record_file_open(const fdl_record_file *file, const atomic_bool *stopped,
                                fdl_file *plain, fdl_error *error)
{
    if (file->packing == FDL_PLAIN)
        return open_stored(file, plain, error);
    copying copy = {file, stopped};
    FDL_TRY(fdl_disk_cache_open_data(&copy.cache, error));
    const fdl_cache_entry entry = {file->key, make_copy, &copy, stopped};
    return fdl_disk_cache_get(&copy.cache, &entry, plain, error);
}

/* A file that was written a moment ago could be written again with no change to its times, so that
 * is waited out. Some file systems count in steps of up to two seconds. */
static bool wait_until_settled(const struct stat *info)
{
    const int64_t step = info->st_ctim.tv_nsec == 0 ? 2 * NANOSECONDS : CLOCK_TICK;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t left = nanoseconds_of(info->st_ctim) + step - nanoseconds_of(now);
    if (left <= 0 || left > step)
        return false;
    nanosleep(&(struct timespec){left / NANOSECONDS, left % NANOSECONDS}, NULL);
    return true;
}

static fdl_status identify(fdl_record_file *file, const fdl_file *stored, const fdl_format *format,
                           fdl_error *error)
{
    struct stat info;
    if (fstat(stored->descriptor, &info) != 0 ||
        (wait_until_settled(&info) && fstat(stored->descriptor, &info) != 0))
        return fdl_fail_errno(error, "examine the file");
    file->absolute = realpath(file->path, NULL);
    if (!file->absolute)
        return fdl_fail_errno(error, "find the file");
    file->stored_size = info.st_size;
    file->modified = nanoseconds_of(info.st_mtim);
    const int64_t stamp[] = {info.st_size, file->modified, nanoseconds_of(info.st_ctim),
                             (int64_t)info.st_ino};
    file->key = XXH3_128bits_withSeed(stamp, sizeof stamp,
                                      XXH3_64bits(file->absolute, strlen(file->absolute)));

    char head[FDL_HEAD_SIZE];
    const size_t size = FDL_MIN((size_t)info.st_size, sizeof head);
    FDL_TRY(fdl_read_at(stored->descriptor, 0, head, size, error));
    if (!format->starts || !format->starts(head, size))
        file->packing = fdl_packing_of(head, size, format->is_text);
    return FDL_OK;
}

static fdl_status scan_plain(fdl_record_file *file, const fdl_format *format, const fdl_file *plain,
                             fdl_error *error)
{
    char head[FDL_HEAD_SIZE * 8];
    const size_t size = FDL_MIN(plain->size, sizeof head);
    FDL_TRY(fdl_read_at(plain->descriptor, 0, head, size, error));
    file->size = (int64_t)plain->size;
    file->head_hash = XXH3_64bits(head, size);
    FDL_TRY(format->scan(format->context, plain, &file->index, error));
    return fdl_record_file_check(file, plain->descriptor, error);
}

static fdl_status scan(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    fdl_file plain;
    fdl_index_free(&file->index);
    FDL_TRY(fdl_record_file_open(file, NULL, &plain, error));
    const fdl_status status = scan_plain(file, format, &plain, error);
    fdl_file_close(&plain);
    return status;
}

typedef struct indexing {
    fdl_record_file *file;
    const fdl_format *format;
    bool scanned;
    fdl_status status; /* of the scan */
    fdl_error *error;
} indexing;

static fdl_status make_index(void *context, int descriptor, fdl_error *unwanted)
{
    indexing *self = context;
    self->scanned = true;
    FDL_TRY(self->status = scan(self->file, self->format, self->error));
    return fdl_kept_index_write(self->file, descriptor, unwanted);
}

/* An index that cannot be kept only costs another scan. */
static fdl_status find_index(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    indexing job = {file, format, .error = error};
    const char *name = format->index_name;
    const fdl_cache_entry entry = {
        XXH3_128bits_withSeed(&file->key, sizeof file->key, XXH3_64bits(name, strlen(name))),
        make_index, &job};
    fdl_disk_cache cache;
    fdl_file kept;
    if (fdl_disk_cache_open(&cache, "indexes", INDEXES_LIMIT, NULL) == FDL_OK &&
        fdl_disk_cache_get(&cache, &entry, &kept, NULL) == FDL_OK) {
        const bool sound = job.scanned || fdl_kept_index_read(file, &kept);
        fdl_file_close(&kept);
        if (sound)
            return FDL_OK;
        fdl_disk_cache_drop(&cache, entry.key);
    }
    return job.scanned ? job.status : scan(file, format, error);
}

fdl_status fdl_record_file_index(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    fdl_file stored;
    FDL_TRY(fdl_file_open(&stored, file->path, error));
    const fdl_status status = identify(file, &stored, format, error);
    fdl_file_close(&stored);
    FDL_TRY(status);
    return format->index_name ? find_index(file, format, error) : scan(file, format, error);
}

void fdl_record_file_free(fdl_record_file *file)
{
    free(file->absolute);
    fdl_index_free(&file->index);
}
