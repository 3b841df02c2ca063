#include "formats/records/record_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base.h"
#include "core/error.h"
#include "core/thread.h"
#include "formats/records/cached_hash.h"
#include "formats/records/cached_index.h"
#include "io/disk_cache.h"
#include "io/paths.h"

enum {
    MAX_SCANNERS = 32,
    DOWNLOADING_SCANNERS = 16,
    MAX_PREFETCH_SIZE = 16 << 20,
    REMEMBERED_CHECKS = 256,
};

typedef struct scan_job {
    fdl_record_files *files;
    const fdl_format *format;
    int64_t start;
    atomic_int_fast64_t claimed;
    pthread_mutex_t lock;
    /* The first file that failed, or the count; changed under the lock. */
    atomic_int_fast64_t failed;
    fdl_status status; /* under the lock */
    fdl_error *error;  /* under the lock */
} scan_job;

/* After a failure, earlier files are still scanned, so that the error reported does not depend on
 * timing. */
static void *scan_files(void *context)
{
    scan_job *self = context;
    const int64_t count = self->files->count;
    fdl_error error;
    for (int64_t claimed = 0; (claimed = self->claimed++) < count;) {
        const int64_t number = (self->start + claimed) % count;
        fdl_record_file *file = &self->files->files[number];
        const fdl_status status =
            number < self->failed ? fdl_record_file_index(file, self->format, &error) : FDL_OK;
        pthread_mutex_lock(&self->lock);
        if (status != FDL_OK && number < self->failed) {
            self->failed = number;
            self->status = fdl_fail(self->error, status, "%s: %s", file->path, error.message);
        }
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static fdl_status scan_all(fdl_record_files *files, const fdl_format *format, fdl_scanners scanners,
                           fdl_error *error)
{
    scan_job job = {files,
                    format,
                    .start = files->count * scanners.rank / scanners.world,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .failed = files->count,
                    .error = error};
    fdl_threads_run(scan_files, &job,
                    (int)FDL_MIN(files->count, FDL_MIN(scanners.threads, MAX_SCANNERS)));
    return job.status;
}

/* An evicted copy uses disk space for as long as it is open. So the number of open files is limited
 * to what the disk cache can hold. */
static fdl_status limit_open_files(fdl_record_files *self, fdl_error *error)
{
    int64_t copies = 0, largest = 0, max_open = self->count;
    for (const fdl_record_file *file = self->files; file < self->files + self->count; file++) {
        const int64_t size = fdl_record_file_is_copied(file) ? file->size : 0;
        copies += size;
        largest = FDL_MAX(largest, size);
    }
    if (largest > 0) {
        fdl_disk_cache cache;
        FDL_TRY(fdl_disk_cache_open_data(&cache, error));
        self->exceed_cache = copies > cache.limit;
        max_open = self->exceed_cache ? FDL_MAX(cache.limit / 2 / largest, 1) : max_open;
    }
    self->open = fdl_open_files_new(self->count, max_open);
    return self->open ? FDL_OK : fdl_fail_memory(error);
}

typedef struct open_request {
    const fdl_record_file *file;
    const atomic_bool *stopped;
} open_request;

static fdl_status open_file(const void *context, int *descriptor, fdl_error *error)
{
    const open_request *self = context;
    fdl_file plain;
    FDL_TRY(fdl_record_file_open(self->file, self->stopped, &plain, error));
    *descriptor = plain.descriptor;
    return FDL_OK;
}

/* Returns FDL_END for a copy that is not open, since opening it may mean making it again. */
static fdl_status acquire_quickly(const void *context, int64_t number, int *descriptor,
                                  fdl_error *error)
{
    const fdl_record_files *files = context;
    const fdl_record_file *file = &files->files[number];
    return fdl_open_files_acquire(files->open, number,
                                  fdl_record_file_is_copied(file) ? NULL : open_file,
                                  &(open_request){file}, descriptor, error);
}

/* A descriptor that is already open still refers to the file that was read, even if that file has
 * since been replaced or deleted. */
static fdl_status hash_file(const fdl_record_files *files, int64_t number, uint64_t *hash,
                            fdl_error *error)
{
    const fdl_record_file *file = &files->files[number];
    *hash = file->data_hash;
    if (*hash)
        return FDL_OK;
    int descriptor = -1;
    fdl_status status = fdl_open_files_acquire(files->open, number, open_file,
                                               &(open_request){file}, &descriptor, error);
    if (status == FDL_OK) {
        status = fdl_record_file_hash(file, descriptor, hash, error);
        fdl_open_files_release(files->open, number, descriptor);
    }
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", file->path);
}

static fdl_status index_all(fdl_record_files *files, const fdl_format *format,
                            fdl_scanners scanners, fdl_client *client, fdl_error *error)
{
    files->files = calloc((size_t)files->paths.count, sizeof *files->files);
    files->ends = calloc((size_t)files->paths.count, sizeof *files->ends);
    if (!files->files || !files->ends)
        return fdl_fail_memory(error);
    files->count = files->paths.count;
    for (int64_t i = 0; i < files->count; i++)
        files->files[i] = (fdl_record_file){fdl_names_at(&files->paths, i), client,
                                            files->hash_budget / files->count};
    FDL_TRY(scan_all(files, format, scanners, error));
    for (int64_t i = 0; i < files->count; i++) {
        files->ends[i] = files->records += files->files[i].index.count;
        files->size += files->files[i].size;
    }
    FDL_TRY(limit_open_files(files, error));
    if (!files->exceed_cache &&
        !(files->gather =
              fdl_gather_new(files->open, files->count, files->size, acquire_quickly, files)))
        return fdl_fail_memory(error);
    /* Hash the copies now, since some will be evicted. A state may be saved after the run has
     * ended, when nothing can be downloaded again. */
    for (int64_t i = 0; files->exceed_cache && i < files->count; i++) {
        uint64_t hash = 0;
        FDL_TRY(hash_file(files, i, &hash, error));
        files->files[i].data_hash = hash;
    }
    return FDL_OK;
}

fdl_status fdl_record_files_open(fdl_record_files *files, const fdl_format *format,
                                 fdl_scanners scanners, fdl_error *error)
{
    if (fdl_paths_have_url(&files->paths)) {
        FDL_TRY(fdl_client_share(files->shared_client, &files->client, error));
        scanners.threads = FDL_MAX(scanners.threads, DOWNLOADING_SCANNERS);
    }
    return index_all(files, format, scanners, files->client, error);
}

fdl_status fdl_record_files_open_one(fdl_record_files *files, const char *path,
                                     const fdl_format *format, fdl_client *client, fdl_error *error)
{
    if (!fdl_names_add(&files->paths, NULL, path))
        return fdl_fail_memory(error);
    return index_all(files, format, (fdl_scanners){1, 0, 1}, client, error);
}

void fdl_record_files_close(fdl_record_files *files)
{
    fdl_gather_free(files->gather);
    fdl_open_files_free(files->open);
    for (int64_t i = 0; i < files->count; i++)
        fdl_record_file_free(&files->files[i]);
    free(files->files);
    free(files->ends);
    fdl_names_free(&files->paths);
    fdl_client_free(files->client);
}

const fdl_record_file *fdl_record_files_locate(const fdl_record_files *files, int64_t record,
                                               int64_t *number)
{
    const int64_t found = fdl_find_end(files->ends, files->count, record);
    *number = record - (found > 0 ? files->ends[found - 1] : 0);
    return &files->files[found];
}

static fdl_status open_if_cached(const void *context, int *descriptor, fdl_error *error)
{
    fdl_file plain;
    if (!fdl_record_file_find_copy(((const open_request *)context)->file, &plain))
        return FDL_END;
    *descriptor = plain.descriptor;
    return FDL_OK;
}

/* Few of these formats have checksums, so each read checks that the file has not changed. */
fdl_status fdl_record_files_read(const fdl_record_files *files, const fdl_record_file *file,
                                 fdl_extent extent, void *bytes, const atomic_bool *stopped,
                                 fdl_error *error)
{
    const int64_t number = file - files->files;
    int descriptor = -1;
    /* If the copies do not all fit, a new copy would be evicted before much of it was read. So
     * records of files that are not cached are fetched with range requests. */
    const bool by_range = files->exceed_cache && fdl_record_file_has_ranges(file);
    fdl_status status =
        fdl_open_files_acquire(files->open, number, by_range ? open_if_cached : open_file,
                               &(open_request){file, stopped}, &descriptor, error);
    if (status == FDL_END)
        return fdl_object_read(file->object, extent.offset, bytes, (size_t)extent.size, error);
    FDL_TRY(status);
    status = fdl_read_at(descriptor, extent.offset, bytes, (size_t)extent.size, error);
    if (status == FDL_OK)
        status = fdl_record_file_check(file, descriptor, error);
    fdl_open_files_release(files->open, number, descriptor);
    return status;
}

/* A read notices when a copy in the disk cache has been cut, but gathering may not. */
static fdl_status check_copy(const fdl_record_file *file, int descriptor)
{
    struct stat info;
    return fstat(descriptor, &info) == 0 && info.st_size == file->size ? FDL_OK : FDL_ERROR_DATA;
}

fdl_status fdl_record_files_check(const fdl_record_files *files, int64_t number)
{
    int descriptor = -1;
    FDL_TRY(acquire_quickly(files, number, &descriptor, NULL));
    const fdl_record_file *file = &files->files[number];
    const fdl_status status = fdl_record_file_is_copied(file)
                                  ? check_copy(file, descriptor)
                                  : fdl_record_file_check(file, descriptor, NULL);
    fdl_open_files_release(files->open, number, descriptor);
    return status;
}

int64_t fdl_record_files_gather(const fdl_record_files *files, const fdl_file_part *parts,
                                int64_t count, char *to)
{
    const int64_t done = files->gather ? fdl_gather_read(files->gather, parts, count, to) : 0;
    if (done == 0)
        return 0;
    int64_t checked[REMEMBERED_CHECKS]; /* by the low bits of a file's number */
    memset(checked, -1, sizeof checked);
    for (int64_t i = 0; i < done; i++) {
        const int64_t number = parts[i].file;
        int64_t *last = &checked[(uint64_t)number % REMEMBERED_CHECKS];
        if (*last != number && fdl_record_files_check(files, number) != FDL_OK)
            return i;
        *last = number;
    }
    return done;
}

static fdl_status hash_files(const void *context, uint64_t *hash, fdl_error *error)
{
    const fdl_record_files *files = context;
    *hash = 0;
    for (int64_t i = 0; i < files->count; i++) {
        uint64_t file_hash = 0;
        FDL_TRY(hash_file(files, i, &file_hash, error));
        *hash = XXH3_64bits_withSeed(&file_hash, sizeof file_hash, *hash);
    }
    return FDL_OK;
}

/* One cache entry holds the hash of all the files, because thousands of small entries would take as
 * long to read as the data. */
fdl_status fdl_record_files_hash(const fdl_record_files *files, uint64_t *hash, fdl_error *error)
{
    bool must_read = false;
    XXH128_hash_t key = {(uint64_t)files->hash_budget, FDL_CACHED_INDEX_VERSION};
    for (int64_t i = 0; i < files->count; i++) {
        const XXH128_hash_t both[] = {key, files->files[i].key};
        key = XXH3_128bits(both, sizeof both);
        must_read |= files->files[i].data_hash == 0;
    }
    return must_read ? fdl_cached_hash(key, hash_files, files, hash, error)
                     : hash_files(files, hash, error);
}

void fdl_record_files_prefetch(const fdl_record_files *files, int64_t record)
{
    int64_t number = 0;
    const fdl_record_file *file = fdl_record_files_locate(files, record, &number);
    const fdl_extent extent = fdl_index_at(&file->index, number);
    int descriptor = -1;
    if (extent.size > MAX_PREFETCH_SIZE ||
        acquire_quickly(files, file - files->files, &descriptor, NULL) != FDL_OK)
        return;
    fdl_file_prefetch(descriptor, extent.offset, extent.size);
    fdl_open_files_release(files->open, file - files->files, descriptor);
}
