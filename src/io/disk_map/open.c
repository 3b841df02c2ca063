/* Opens a disk map, and finds its entries. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/base.h"
#include "core/text.h"
#include "io/disk_map/layout.h"

enum {
    BYTES_FOR_A_SLOT = 2048, /* of the limit */
    MIN_FILE_SIZE = 2 * HEADER_SPACE,
};

/* Returns -1 and sets errno if the file is unusable, or was laid out for another limit. */
static int open_file(const char *path, uint32_t file_limit)
{
    const int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct stat info;
    uint64_t stored = 0;
    if (descriptor < 0 ||
        (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode) && info.st_size <= file_limit &&
         read_padded(descriptor, 0, &stored, sizeof stored) && (!stored || stored == file_limit)))
        return descriptor;
    close(descriptor);
    errno = EINVAL;
    return -1;
}

/* Such a failure says nothing about the file, which other processes may be using. */
static bool lacks_resources(int number)
{
    return number == EMFILE || number == ENFILE || number == ENOMEM;
}

static bool open_files(fdl_disk_map *map, const char *folder)
{
    for (; map->file_count < FILE_COUNT; map->file_count++) {
        map_file *file = &map->files[map->file_count];
        fdl_text path;
        fdl_text_set(&path, "%s/%02d.map", folder, map->file_count);
        file->descriptor = open_file(path.chars, map->file_limit);
        if (file->descriptor < 0 && !lacks_resources(errno) && unlink(path.chars) == 0)
            file->descriptor = open_file(path.chars, map->file_limit);
        if (file->descriptor < 0)
            return false;
        pthread_mutex_init(&file->lock, NULL);
        for (int i = 0; i < BUCKET_LOCKS; i++)
            pthread_mutex_init(&file->bucket_locks[i], NULL);
    }
    return true;
}

/* A process may open many maps, one for each of its pipelines. They must not use up the descriptors
 * that its sources and its own code need. The kernel gives the lowest free number. */
static bool spares_descriptors(const fdl_disk_map *map)
{
    struct rlimit allowed;
    return getrlimit(RLIMIT_NOFILE, &allowed) == 0 &&
           (rlim_t)map->files[FILE_COUNT - 1].descriptor < allowed.rlim_cur / 2;
}

fdl_disk_map *fdl_disk_map_open(const char *folder, int64_t limit)
{
    const uint32_t file_limit = (uint32_t)FDL_MIN(limit / FILE_COUNT, UINT32_MAX);
    struct rlimit allowed; /* a write beyond it would raise a signal */
    if (file_limit < MIN_FILE_SIZE || getrlimit(RLIMIT_FSIZE, &allowed) != 0 ||
        allowed.rlim_cur < file_limit)
        return NULL;
    fdl_disk_map *map = aligned_alloc(_Alignof(fdl_disk_map), sizeof *map);
    if (!map)
        return NULL;
    memset(map, 0, sizeof *map);
    map->file_limit = file_limit;
    map->bucket_count = FDL_MAX(file_limit / BYTES_FOR_A_SLOT / BUCKET_SLOTS, 1);
    map->segments_start = HEADER_SPACE + (off_t)(sizeof(slot) * BUCKET_SLOTS * map->bucket_count);
    map->segment_size = (uint32_t)((file_limit - map->segments_start) / SEGMENT_COUNT);
    map->opened_at = fdl_clock_read(CLOCK_REALTIME);
    if (open_files(map, folder) && spares_descriptors(map))
        return map;
    fdl_disk_map_close(map);
    return NULL;
}

void fdl_disk_map_close(fdl_disk_map *map)
{
    for (int i = 0; map && i < map->file_count; i++) {
        close(map->files[i].descriptor);
        pthread_mutex_destroy(&map->files[i].lock);
        for (int n = 0; n < BUCKET_LOCKS; n++)
            pthread_mutex_destroy(&map->files[i].bucket_locks[n]);
    }
    free(map);
}

void *fdl_disk_map_get(fdl_disk_map *map, XXH128_hash_t key, fdl_arena *scratch, size_t *size)
{
    if (!map)
        return NULL;
    map_file *file = file_of(map, key);
    slot bucket[BUCKET_SLOTS];
    const slot *at = read_padded(file->descriptor, bucket_of(map, key), bucket, sizeof bucket)
                         ? find_slot(map, bucket, key)
                         : NULL;
    uint64_t *entry = at ? fdl_arena_alloc(scratch, at->size) : NULL;
    if (!entry ||
        pread(file->descriptor, entry, at->size, map->segments_start + at->offset) != at->size)
        return NULL;
    const size_t value_size = at->size - sizeof *entry;
    if (entry[0] != checksum_of(key, entry + 1, value_size))
        return NULL;
    *size = value_size;
    mark_used(file, at->offset / map->segment_size);
    return entry + 1;
}
