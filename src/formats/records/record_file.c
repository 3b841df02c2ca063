#include "formats/records/record_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "formats/records/cached_index.h"
#include "formats/records/file_hash.h"
#include "formats/unsupported.h"
#include "io/disk_cache.h"
#include "io/paths.h"
#include "io/remote/url.h"

enum {
    CLOCK_TICK = 20000000, /* in nanoseconds; file timestamps advance at least this often */
};

static int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * FDL_SECOND + (uint64_t)time.tv_nsec);
}

static fdl_status check_stored(const fdl_record_file *file, int descriptor, fdl_error *error)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return fdl_fail_errno(error, "examine the file");
    /* A mapping always shows the file's current content, so its timestamp does not matter. */
    const bool is_same = file->is_mapped ? info.st_ino == file->inode
                                         : nanoseconds_of(info.st_mtim) == file->modified;
    if (is_same && info.st_size == file->stored_size)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA, "the file has %s since the pipeline was opened",
                    info.st_size < file->stored_size ? "been cut off" : "changed");
}

fdl_status fdl_record_file_check(const fdl_record_file *file, int descriptor, fdl_error *error)
{
    return fdl_record_file_is_copied(file) ? FDL_OK : check_stored(file, descriptor, error);
}

static fdl_status open_stored(const fdl_record_file *file, fdl_file *stored, fdl_error *error)
{
    FDL_TRY(fdl_file_open(stored, file->absolute, error));
    const fdl_status status = check_stored(file, stored->descriptor, error);
    if (status != FDL_OK)
        fdl_file_close(stored);
    return status;
}

typedef struct copy_job {
    const fdl_record_file *file;
    const atomic_bool *stopped;
    fdl_disk_cache cache;
    int descriptor;
} copy_job;

static fdl_status write_copy(void *context, const char *bytes, size_t size, fdl_error *error)
{
    const copy_job *self = context;
    if (fdl_write_all(self->descriptor, bytes, size, error) == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, FDL_ERROR_SYSTEM,
                           "unpacking it into %s: ", self->cache.folder.chars);
}

static fdl_status download(const copy_job *self, int descriptor, fdl_error *error)
{
    const fdl_record_file *file = self->file;
    if (file->stored_size > self->cache.limit)
        return fdl_fail(error, FDL_ERROR_SYSTEM,
                        "it has %" PRId64 " bytes, more than the disk cache holds; raise "
                        "FEEDLINE_CACHE_SIZE",
                        file->stored_size);
    FDL_TRY(fdl_object_copy(file->object, 0, file->stored_size, descriptor, 0, error));
    return fdl_object_confirm(file->object, error);
}

/* The compressed download is only temporary, so it does not become a cache entry. */
static fdl_status download_compressed(const copy_job *self, fdl_file *stored, fdl_error *error)
{
    FDL_TRY(fdl_disk_cache_open_unnamed(&self->cache, &stored->descriptor, error));
    stored->size = (size_t)self->file->stored_size;
    const fdl_status status = download(self, stored->descriptor, error);
    if (status != FDL_OK)
        fdl_file_close(stored);
    return status;
}

static fdl_status write_plain(copy_job *self, int descriptor, fdl_error *error)
{
    if (self->file->packing == FDL_PLAIN)
        return download(self, descriptor, error);
    self->descriptor = descriptor;
    fdl_file stored;
    FDL_TRY(self->file->object ? download_compressed(self, &stored, error)
                               : open_stored(self->file, &stored, error));
    const fdl_unpacking job = {&stored,       self->file->packing, self->cache.limit,
                               self->stopped, write_copy,          self};
    fdl_status status = fdl_unpack(&job, error);
    if (status == FDL_OK && !self->file->object)
        status = check_stored(self->file, stored.descriptor, error);
    fdl_file_close(&stored);
    return status;
}

/* The hash is never 0, because 0 means "no hash". */
static fdl_status hash_whole(int descriptor, uint64_t *hash, fdl_error *error)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return fdl_fail_errno(error, "examine the file");
    fdl_scan_buffer buffer = {&(fdl_file){descriptor, (size_t)info.st_size}};
    *hash = 0;
    const fdl_status status = fdl_hash_whole_file(&buffer, hash, error);
    fdl_scan_buffer_free(&buffer);
    *hash |= 1;
    return status;
}

/* A copy that is made again must have the same content as the copy that was indexed. */
static fdl_status make_copy(void *context, int descriptor, fdl_error *error)
{
    copy_job *self = context;
    FDL_TRY(write_plain(self, descriptor, error));
    uint64_t hash = 0;
    if (self->file->whole_hash && hash_whole(descriptor, &hash, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_SYSTEM, "its copy in the cache folder: ");
    return hash == self->file->whole_hash ? FDL_OK : fdl_object_fail_changed(error);
}

fdl_status fdl_record_file_open(const fdl_record_file *file, const atomic_bool *stopped,
                                fdl_file *plain, fdl_error *error)
{
    if (!fdl_record_file_is_copied(file))
        return open_stored(file, plain, error);
    if (fdl_record_file_find_copy(file, plain))
        return FDL_OK;
    copy_job copy = {file, stopped || !file->client ? stopped : &file->client->stopped};
    FDL_TRY(fdl_disk_cache_open_data(&copy.cache, error));
    const fdl_cache_entry entry = {file->key, make_copy, &copy, copy.stopped};
    return fdl_disk_cache_get(&copy.cache, &entry, plain, error);
}

bool fdl_record_file_find_copy(const fdl_record_file *file, fdl_file *plain)
{
    fdl_disk_cache cache;
    if (fdl_disk_cache_open_data(&cache, NULL) != FDL_OK ||
        !fdl_disk_cache_find(&cache, file->key, plain))
        return false;
    const int64_t size = file->packing == FDL_PLAIN ? file->stored_size : file->size;
    if (size == 0 || (int64_t)plain->size == size) /* a decompressed size is 0 until indexing */
        return true;
    fdl_file_close(plain);
    fdl_disk_cache_drop(&cache, file->key);
    return false;
}

void fdl_record_file_drop_copy(const fdl_record_file *file)
{
    fdl_disk_cache cache;
    if (fdl_disk_cache_open_data(&cache, NULL) == FDL_OK)
        fdl_disk_cache_drop(&cache, file->key);
}

/* A file that was written a moment ago could be written again without changing its timestamps. So
 * this function sleeps until the timestamp clock has advanced, and returns whether it slept. Some
 * file systems have a resolution of up to two seconds. */
static bool wait_for_timestamp_tick(const struct stat *info)
{
    const int64_t step = info->st_ctim.tv_nsec == 0 ? 2 * FDL_SECOND : CLOCK_TICK;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t left = nanoseconds_of(info->st_ctim) + step - nanoseconds_of(now);
    if (left <= 0 || left > step)
        return false;
    const struct timespec pause = fdl_timespec(left);
    nanosleep(&pause, NULL);
    return true;
}

static fdl_packing packing_of(const fdl_format *format, const char *head, int64_t file_size)
{
    const size_t size = (size_t)FDL_MIN(file_size, FDL_HEAD_SIZE);
    return format->starts && format->starts(head, size)
               ? FDL_PLAIN
               : fdl_packing_of(head, size, format->is_text);
}

/* The key includes the compression, because one format may read a file as it is while another
 * decompresses it. */
static fdl_status identify_remote(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    _Static_assert(FDL_OBJECT_HEAD_SIZE >= FDL_HEAD_SIZE, "a format is known by its head");
    const char *url = file->path;
    file->absolute = strdup(fdl_url_shown(url).chars);
    file->path = file->absolute ? file->absolute : "a URL";
    if (!file->absolute)
        return fdl_fail_memory(error);
    char head[FDL_OBJECT_HEAD_SIZE];
    FDL_TRY(fdl_object_new(file->client, url, &file->object, error));
    FDL_TRY(fdl_object_examine(file->object, head, error));
    file->stored_size = file->object->version.size;
    file->packing = packing_of(format, head, file->stored_size);
    file->key = file->object->key;
    file->key.high64 += file->packing;
    return FDL_OK;
}

static fdl_status identify(fdl_record_file *file, const fdl_file *stored, const fdl_format *format,
                           fdl_error *error)
{
    struct stat info;
    if (fstat(stored->descriptor, &info) != 0 ||
        (wait_for_timestamp_tick(&info) && fstat(stored->descriptor, &info) != 0))
        return fdl_fail_errno(error, "examine the file");
    file->absolute = realpath(file->path, NULL);
    if (!file->absolute)
        return fdl_fail_errno(error, "find the file");
    file->stored_size = info.st_size;
    file->inode = info.st_ino;
    file->modified = nanoseconds_of(info.st_mtim);
    const int64_t stamp[] = {info.st_size, file->modified, nanoseconds_of(info.st_ctim),
                             (int64_t)info.st_ino};
    file->key = XXH3_128bits_withSeed(stamp, sizeof stamp,
                                      XXH3_64bits(file->absolute, strlen(file->absolute)));

    char head[FDL_HEAD_SIZE];
    const size_t size = FDL_MIN((size_t)info.st_size, sizeof head);
    FDL_TRY(fdl_read_at(stored->descriptor, 0, head, size, error));
    file->packing = packing_of(format, head, info.st_size);
    return FDL_OK;
}

static fdl_status identify_local(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    fdl_file stored;
    FDL_TRY(fdl_file_open(&stored, file->path, error));
    const fdl_status status = identify(file, &stored, format, error);
    fdl_file_close(&stored);
    return status;
}

fdl_status fdl_record_file_hash(const fdl_record_file *file, int descriptor, uint64_t *hash,
                                fdl_error *error)
{
    fdl_scan_buffer buffer = {&(fdl_file){descriptor, (size_t)file->size}};
    *hash = 0;
    const fdl_status status = fdl_hash_sampled(&buffer, file->hash_budget, hash, error);
    fdl_scan_buffer_free(&buffer);
    *hash |= 1;
    FDL_TRY(fdl_record_file_check(file, descriptor, error));
    return status;
}

static fdl_status scan_plain(fdl_record_file *file, const fdl_format *format, const fdl_file *plain,
                             fdl_error *error)
{
    char head[FDL_HEAD_SIZE * 8];
    const size_t size = FDL_MIN(plain->size, sizeof head);
    FDL_TRY(fdl_read_at(plain->descriptor, 0, head, size, error));
    FDL_TRY(fdl_refuse_unsupported_format(file->path, head, size, error));
    file->size = (int64_t)plain->size;
    file->head_hash = XXH3_64bits(head, size);
    if (file->object && !fdl_object_has_validator(file->object))
        FDL_TRY(hash_whole(plain->descriptor, &file->whole_hash, error));
    FDL_TRY(format->scan
                ? format->scan(format->context, plain, &file->index, error)
                : format->scan_with_sidecar(format->context, file, plain, &file->index, error));
    /* A file with no records has nothing to hash, now or later. */
    file->data_hash = file->index.count > 0 ? file->index.data_hash : 1;
    return fdl_record_file_check(file, plain->descriptor, error);
}

/* A cached copy from an earlier run may have been damaged since. If scanning it finds bad data, the
 * scan is repeated on a new copy. */
static fdl_status scan(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    for (bool first = true;; first = false) {
        fdl_index_free(&file->index);
        file->size = 0;
        file->whole_hash = file->data_hash = 0;
        fdl_file plain;
        const bool was_cached =
            first && fdl_record_file_is_copied(file) && fdl_record_file_find_copy(file, &plain);
        if (!was_cached)
            FDL_TRY(fdl_record_file_open(file, NULL, &plain, error));
        fdl_status status = scan_plain(file, format, &plain, error);
        /* Hash a new copy now. Hashing it later could mean making it again after an eviction. */
        if (status == FDL_OK && !format->index_name && fdl_record_file_is_copied(file) &&
            !was_cached)
            status = fdl_record_file_hash(file, plain.descriptor, &file->data_hash, error);
        fdl_file_close(&plain);
        if (status != FDL_ERROR_DATA || !was_cached)
            return status;
        fdl_record_file_drop_copy(file);
    }
}

typedef struct index_job {
    fdl_record_file *file;
    const fdl_format *format;
    bool scanned;
    fdl_status status; /* of the scan */
    fdl_error *error;
} index_job;

static fdl_status make_index(void *context, int descriptor, fdl_error *cache_error)
{
    index_job *self = context;
    self->scanned = true;
    FDL_TRY(self->status = scan(self->file, self->format, self->error));
    return fdl_cached_index_write(self->file, descriptor, cache_error);
}

/* A failure to cache the index is ignored, because it only costs another scan. */
static fdl_status find_index(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    index_job job = {file, format, .error = error};
    const char *name = format->index_name;
    const uint64_t kind = XXH3_64bits_withSeed(name, strlen(name), FDL_CACHED_INDEX_VERSION);
    const fdl_cache_entry entry = {XXH3_128bits_withSeed(&file->key, sizeof file->key, kind),
                                   make_index, &job, file->client ? &file->client->stopped : NULL};
    fdl_disk_cache cache;
    fdl_file cached;
    if (fdl_disk_cache_open_indexes(&cache, NULL) == FDL_OK &&
        fdl_disk_cache_get(&cache, &entry, &cached, NULL) == FDL_OK) {
        const bool valid = job.scanned || fdl_cached_index_read(file, &cached);
        fdl_file_close(&cached);
        if (valid)
            return FDL_OK;
        fdl_disk_cache_drop(&cache, entry.key);
    }
    return job.scanned ? job.status : scan(file, format, error);
}

fdl_status fdl_record_file_index(fdl_record_file *file, const fdl_format *format, fdl_error *error)
{
    file->given_path = file->path;
    FDL_TRY((fdl_path_is_url(file->path) ? identify_remote : identify_local)(file, format, error));
    return format->index_name ? find_index(file, format, error) : scan(file, format, error);
}

void fdl_record_file_free(fdl_record_file *file)
{
    free(file->absolute);
    fdl_object_free(file->object);
    fdl_index_free(&file->index);
}
