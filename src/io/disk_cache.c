/* The size file, named ".ledger", stores the total size of a cache's entries. It also carries the
 * locks. A lock on its first byte guards the total. A lock on a byte that is computed from a key
 * guards the creation of that key's entry. The kernel releases both locks if a process is
 * killed. */
#include "io/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <feedline/iterator.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/base.h"
#include "core/blob.h"
#include "core/environment.h"
#include "core/error.h"
#include "io/cache_folder.h"

#define DEFAULT_DATA_LIMIT "32G"
#define INDEXES_LIMIT (INT64_C(4) << 30)

enum {
    POLL_NANOSECONDS = 2000000,
    BLOCK_SIZE = 4096,
    NAME_SIZE = 40,
    MAX_CREATE_ATTEMPTS = 8,
};

fdl_status fdl_disk_cache_open_indexes(fdl_disk_cache *cache, fdl_error *error)
{
    static atomic_bool size_measured;
    *cache = (fdl_disk_cache){"indexes", .limit = INDEXES_LIMIT, .size_measured = &size_measured};
    return fdl_cache_folder(cache->name, &cache->folder, error);
}

fdl_status fdl_disk_cache_data_limit(int64_t *limit, fdl_error *error)
{
    size_t size = 0;
    if (fdl_parse_size(fdl_getenv("FEEDLINE_CACHE_SIZE", DEFAULT_DATA_LIMIT), &size, error) !=
        FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "FEEDLINE_CACHE_SIZE: ");
    *limit = (int64_t)size;
    return FDL_OK;
}

fdl_status fdl_disk_cache_open_data(fdl_disk_cache *cache, fdl_error *error)
{
    static atomic_bool size_measured;
    *cache = (fdl_disk_cache){"data", .durable = true, .size_measured = &size_measured};
    FDL_TRY(fdl_disk_cache_data_limit(&cache->limit, error));
    return fdl_cache_folder(cache->name, &cache->folder, error);
}

static fdl_text path_of(const fdl_disk_cache *cache, XXH128_hash_t key, const char *ending)
{
    fdl_text path;
    fdl_text_set(&path, "%s/%016" PRIx64 "%016" PRIx64 "%s", cache->folder.chars, key.high64,
                 key.low64, ending);
    return path;
}

/* A cache failure is a system error, so that it is never blamed on a sample. */
static fdl_status fail_cache(const fdl_disk_cache *cache, const char *action, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_SYSTEM, "cannot %s in the cache folder %s: %s", action,
                    cache->folder.chars, strerror(errno));
}

/* Opens or creates a file. With O_EXCL, an existing file is replaced. If the cache's folder has
 * been deleted, it is created again. */
static fdl_status create(const fdl_disk_cache *cache, const char *path, int flags, int *descriptor,
                         fdl_error *error)
{
    for (int attempt = 1;
         (*descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0600)) < 0; attempt++) {
        if (attempt == MAX_CREATE_ATTEMPTS || (errno != EEXIST && errno != ENOENT))
            return fail_cache(cache, "create a file", error);
        if (errno == EEXIST)
            unlink(path);
        else
            fdl_cache_folder(cache->name, &(fdl_text){""}, NULL);
    }
    return FDL_OK;
}

typedef struct listed_entry {
    char name[NAME_SIZE];
    struct timespec last_used;
    int64_t size;
} listed_entry;

static int compare_last_used(const void *a, const void *b)
{
    const struct timespec *x = &((const listed_entry *)a)->last_used,
                          *y = &((const listed_entry *)b)->last_used;
    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? -1 : 1;
    return (x->tv_nsec > y->tv_nsec) - (x->tv_nsec < y->tv_nsec);
}

static int64_t list_entries(DIR *folder, fdl_blob *list)
{
    int64_t total = 0;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        struct stat info;
        if (entry->d_name[0] == '.' || strlen(entry->d_name) >= NAME_SIZE ||
            fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        listed_entry item = {.last_used = info.st_mtim,
                             .size = FDL_ROUND_UP(info.st_size, BLOCK_SIZE)};
        memcpy(item.name, entry->d_name, strlen(entry->d_name));
        total += item.size;
        fdl_blob_append(list, &item, sizeof item, NULL);
    }
    return total;
}

/* If the cache is over its limit, deletes the least recently used entries. It stops at 90% of the
 * limit, so that the folder seldom has to be listed. Returns the new total size. */
static int64_t evict(const fdl_disk_cache *cache)
{
    DIR *folder = opendir(cache->folder.chars);
    if (!folder)
        return cache->limit;
    fdl_blob list = {0};
    int64_t total = list_entries(folder, &list);
    listed_entry *entries = (listed_entry *)list.data;
    const size_t count = total > cache->limit ? list.size / sizeof *entries : 0;
    if (count > 0)
        qsort(entries, count, sizeof *entries, compare_last_used);
    for (size_t i = 0; i < count && total > cache->limit - cache->limit / 10; i++) {
        if (unlinkat(dirfd(folder), entries[i].name, 0) == 0)
            total -= entries[i].size;
    }
    fdl_blob_free(&list);
    closedir(folder);
    return total;
}

/* Adds `size` to the stored total, and evicts entries if the total exceeds the limit. The stored
 * total omits partial files that killed writers left behind, so each process measures the folder
 * the first time. */
static void add_to_total(const fdl_disk_cache *cache, int size_file, size_t size)
{
    if (!fdl_lock_byte(size_file, F_OFD_SETLKW, F_WRLCK, 0))
        return;
    int64_t total = 0;
    const bool known = atomic_exchange(cache->size_measured, true) &&
                       pread(size_file, &total, sizeof total, 0) == sizeof total && total >= 0 &&
                       total <= cache->limit;
    if (!known || (total += (int64_t)FDL_ROUND_UP(size, BLOCK_SIZE)) > cache->limit)
        total = evict(cache);
    if (pwrite(size_file, &total, sizeof total, 0) != sizeof total)
        evict(cache); /* the stored total is stale, so free space for the next writer now */
    fdl_lock_byte(size_file, F_OFD_SETLK, F_UNLCK, 0);
}

bool fdl_disk_cache_find(const fdl_disk_cache *cache, XXH128_hash_t key, fdl_file *file)
{
    file->descriptor = open(path_of(cache, key, "").chars,
                            (cache->in_place ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0)
        return false;
    struct stat info;
    if (fstat(file->descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
        fdl_file_close(file);
        return false;
    }
    file->size = (size_t)info.st_size;
    futimens(file->descriptor, NULL);
    return true;
}

bool fdl_disk_cache_has(const fdl_disk_cache *cache, XXH128_hash_t key)
{
    return access(path_of(cache, key, "").chars, F_OK) == 0;
}

/* A write beyond `ulimit -f` raises a signal that would end the process. While that signal is
 * blocked, the write fails instead, as it does on a full disk. */
static fdl_status make_without_signal(const fdl_cache_entry *entry, int descriptor,
                                      fdl_error *error)
{
    sigset_t too_large, before;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, &before);
    const fdl_status status = entry->make(entry->context, descriptor, error);
    sigtimedwait(&too_large, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static fdl_status write_entry(const fdl_disk_cache *cache, const fdl_cache_entry *entry,
                              fdl_file *file, fdl_error *error)
{
    FDL_TRY(make_without_signal(entry, file->descriptor, error));
    struct stat info;
    if ((cache->durable && fdatasync(file->descriptor) != 0) || fstat(file->descriptor, &info) != 0)
        return fail_cache(cache, "write a file", error);
    file->size = (size_t)info.st_size;
    return FDL_OK;
}

static bool is_file_at(const fdl_file *file, const char *path)
{
    struct stat opened, named;
    return fstat(file->descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

/* Creates an entry while its key is locked. Eviction also runs before the write, because the user
 * may have lowered the limit to free a full disk.
 *
 * A partial file that a killed writer left under the same name is replaced. If the size file and
 * its locks have been deleted, another writer may replace this writer's partial file in the same
 * way. */
static fdl_status make_locked(const fdl_disk_cache *cache, const fdl_cache_entry *entry,
                              int size_file, fdl_file *file, fdl_error *error)
{
    add_to_total(cache, size_file, 0);
    const fdl_text part = path_of(cache, entry->key, ".part");
    FDL_TRY(create(cache, part.chars, O_EXCL, &file->descriptor, error));
    const fdl_status status = write_entry(cache, entry, file, error);
    if (is_file_at(file, part.chars)) {
        if (status == FDL_OK && rename(part.chars, path_of(cache, entry->key, "").chars) == 0)
            add_to_total(cache, size_file, file->size);
        else
            unlink(part.chars);
    }
    if (status != FDL_OK)
        fdl_file_close(file);
    return status;
}

static fdl_status lock_key(const fdl_disk_cache *cache, const fdl_cache_entry *entry, int size_file,
                           int64_t byte, fdl_error *error)
{
    while (!fdl_lock_byte(size_file, F_OFD_SETLK, F_WRLCK, byte)) {
        if (errno != EAGAIN && errno != EACCES)
            return fail_cache(cache, "lock a file", error);
        if (entry->stopped && *entry->stopped)
            return fdl_fail(error, FDL_CANCELLED, "the run has stopped");
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    }
    return FDL_OK;
}

fdl_status fdl_disk_cache_get(const fdl_disk_cache *cache, const fdl_cache_entry *entry,
                              fdl_file *file, fdl_error *error)
{
    if (fdl_disk_cache_find(cache, entry->key, file))
        return FDL_OK;
    fdl_text size_file_path = cache->folder;
    fdl_text_append(&size_file_path, "/.ledger");
    int size_file = -1;
    FDL_TRY(create(cache, size_file_path.chars, 0, &size_file, error));

    const int64_t byte = 1 + (int64_t)(entry->key.low64 >> 2);
    fdl_status status = lock_key(cache, entry, size_file, byte, error);
    if (status == FDL_OK && !fdl_disk_cache_find(cache, entry->key, file))
        status = make_locked(cache, entry, size_file, file, error);
    fdl_lock_byte(size_file, F_OFD_SETLK, F_UNLCK,
                  byte); /* a forked child may share the descriptor */
    close(size_file);
    return status;
}

fdl_status fdl_disk_cache_open_unnamed(const fdl_disk_cache *cache, int *descriptor,
                                       fdl_error *error)
{
    fdl_text path = cache->folder;
    fdl_text_append(&path, "/XXXXXX");
    *descriptor = mkostemp(path.chars, O_CLOEXEC);
    if (*descriptor < 0)
        return fail_cache(cache, "create a file", error);
    unlink(path.chars);
    return FDL_OK;
}

void fdl_disk_cache_drop(const fdl_disk_cache *cache, XXH128_hash_t key)
{
    unlink(path_of(cache, key, "").chars);
}
