/* Adds entries to a disk map, and reuses the space of old ones. */
#include <sys/statvfs.h>
#include <sys/uio.h>

#include "core/base.h"
#include "io/disk_map/layout.h"

#define MIN_FREE_SPACE (UINT64_C(1) << 30) /* on the disk, which is left for the user's files */
#define MAX_CLOCK_SKEW (3600 * FDL_SECOND)
#define RETRY_INTERVAL (10 * FDL_SECOND) /* for which a file counts as full */

enum {
    MAX_RESERVE = 256 << 10,
};

/* A time that lies far in the future comes from damage, and must not protect its segment. */
static int64_t last_use(const header *head, uint32_t segment, int64_t now)
{
    return head->last_used[segment] > now + MAX_CLOCK_SKEW ? 0 : head->last_used[segment];
}

/* The map grows only while it leaves as much free as it takes, since the user's checkpoints may
 * need the same disk. Segments are first used in order, and all files grow alike. */
static bool disk_has_space(const fdl_disk_map *map, const map_file *file, const header *head,
                           uint32_t segment)
{
    const bool grows = head->generations[segment] == 0;
    const uint64_t map_size = (uint64_t)(segment + 1) * map->segment_size * FILE_COUNT;
    struct statvfs disk;
    return fstatvfs(file->descriptor, &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize >= FDL_MAX(MIN_FREE_SPACE, grows ? map_size : 0);
}

/* Returns the least recently used segment, or SEGMENT_COUNT if that is still in use too. Segments
 * that have never been used count only with `may_grow`. */
static uint32_t find_stale_segment(const fdl_disk_map *map, const header *head, bool may_grow,
                                   int64_t now)
{
    uint32_t oldest = SEGMENT_COUNT;
    int64_t oldest_use = map->opened_at;
    for (uint32_t i = 0; i < SEGMENT_COUNT; i++) {
        if ((may_grow || head->generations[i] > 0) && last_use(head, i, now) < oldest_use) {
            oldest = i;
            oldest_use = last_use(head, i, now);
        }
    }
    return oldest;
}

/* Makes a stale segment the current one. A map that may not grow reuses one of its own. */
static bool start_segment(const fdl_disk_map *map, const map_file *file, header *head, int64_t now)
{
    uint32_t oldest = find_stale_segment(map, head, true, now);
    if (oldest < SEGMENT_COUNT && !disk_has_space(map, file, head, oldest))
        oldest = find_stale_segment(map, head, false, now);
    if (oldest == SEGMENT_COUNT || !disk_has_space(map, file, head, oldest))
        return false;
    head->file_limit = map->file_limit;
    head->current = oldest;
    head->filled = 0;
    head->generations[oldest]++;
    return true;
}

static bool check_write(fdl_disk_map *map, bool written)
{
    if (!written)
        map->write_failed = true;
    return written;
}

static bool read_header(const map_file *file, header *head)
{
    return read_padded(file->descriptor, 0, head, sizeof *head);
}

/* In a full bucket, prefers a slot whose segment has been reused since, and then one whose segment
 * is no longer in use. */
static const slot *find_stale_slot(const fdl_disk_map *map, const map_file *file,
                                   const slot *bucket)
{
    const int64_t now = fdl_clock_read(CLOCK_REALTIME);
    const slot *unused = NULL;
    header head;
    if (!read_header(file, &head))
        return NULL;
    for (const slot *at = bucket; at < bucket + BUCKET_SLOTS; at++) {
        const uint32_t segment = at->offset / map->segment_size;
        if (at->generation != head.generations[segment])
            return at;
        if (last_use(&head, segment, now) < map->opened_at)
            unused = at;
    }
    return unused;
}

/* Returns the offset of the key's own slot, or of one that it may take, or else 0. */
static off_t choose_slot(fdl_disk_map *map, XXH128_hash_t key)
{
    const map_file *file = file_of(map, key);
    slot bucket[BUCKET_SLOTS];
    if (!read_padded(file->descriptor, bucket_of(map, key), bucket, sizeof bucket))
        return 0;
    const slot *chosen = find_slot(map, bucket, key);
    for (const slot *at = bucket; !chosen && at < bucket + BUCKET_SLOTS; at++)
        chosen = is_valid(map, at) ? NULL : at;
    chosen = chosen ? chosen : find_stale_slot(map, file, bucket);
    return chosen ? bucket_of(map, key) + (chosen - bucket) * (off_t)sizeof(slot) : 0;
}

/* Takes at least `size` bytes of a segment, and up to `wanted`. Changes only `head`. */
static bool take_space(const fdl_disk_map *map, const map_file *file, header *head, uint32_t size,
                       uint32_t wanted, reserve *space)
{
    const int64_t now = fdl_clock_read(CLOCK_REALTIME);
    const bool fits = head->file_limit == map->file_limit && head->current < SEGMENT_COUNT &&
                      head->filled <= map->segment_size - size;
    if (!fits && !start_segment(map, file, head, now))
        return false;
    *space = (reserve){head->current * map->segment_size + head->filled,
                       FDL_MIN(wanted, map->segment_size - head->filled)};
    head->filled += space->size;
    head->last_used[head->current] = now;
    return true;
}

static bool take_reserved(map_file *file, uint32_t size, uint32_t *offset)
{
    reserve left = file->reserve;
    while (size <= left.size) {
        *offset = left.offset;
        if (atomic_compare_exchange_weak(&file->reserve, &left,
                                         ((reserve){left.offset + size, left.size - size})))
            return true;
    }
    return false;
}

static uint32_t reserve_size(const fdl_disk_map *map)
{
    return FDL_MIN(map->segment_size / 8, MAX_RESERVE);
}

/* A large entry gets space of its own, so that it wastes none of the reserve. */
static bool take_new_locked(fdl_disk_map *map, map_file *file, uint32_t size, uint32_t *offset)
{
    const bool is_large = size > reserve_size(map) / 4;
    header head;
    reserve space;
    if (!read_header(file, &head) ||
        !take_space(map, file, &head, size, is_large ? size : reserve_size(map), &space))
        return false;
    if (!check_write(map, write_at(file, 0, &head, sizeof head)))
        return false;
    file->generations[head.current] = head.generations[head.current];
    *offset = space.offset;
    if (!is_large)
        file->reserve = (reserve){space.offset + size, space.size - size};
    return true;
}

static bool take(fdl_disk_map *map, map_file *file, uint32_t size, uint32_t *offset)
{
    if (take_reserved(file, size, offset))
        return true;
    pthread_mutex_lock(&file->lock);
    const bool taken =
        take_reserved(file, size, offset) || take_new_locked(map, file, size, offset);
    pthread_mutex_unlock(&file->lock);
    return taken;
}

static bool may_take(const fdl_disk_map *map, size_t entry_size)
{
    return map && !map->write_failed && entry_size <= map->segment_size;
}

/* A full map is asked about every file that it lacks. So it remembers that it had no space for a
 * small entry, and does not examine the disk each time. */
static bool could_take_new(const fdl_disk_map *map, map_file *file, uint32_t size)
{
    const int64_t now = fdl_now();
    header head;
    if (now < file->full_until)
        return false;
    if (read_header(file, &head) && take_space(map, file, &head, size, size, &(reserve){0}))
        return true;
    if (size <= reserve_size(map) / 4)
        file->full_until = now + RETRY_INTERVAL;
    return false;
}

bool fdl_disk_map_has_space(fdl_disk_map *map, XXH128_hash_t key, size_t size)
{
    size += sizeof(uint64_t);
    if (!may_take(map, size))
        return false;
    map_file *file = file_of(map, key);
    const reserve left = file->reserve;
    return (size <= left.size || could_take_new(map, file, (uint32_t)size)) &&
           choose_slot(map, key);
}

/* Finds space for `pointer->size` bytes, and points a slot to it. */
static bool claim_locked(fdl_disk_map *map, XXH128_hash_t key, slot *pointer)
{
    map_file *file = file_of(map, key);
    const off_t slot_offset = choose_slot(map, key);
    if (!slot_offset || !take(map, file, pointer->size, &pointer->offset))
        return false;
    pointer->generation = file->generations[pointer->offset / map->segment_size];
    return check_write(map, write_at(file, slot_offset, pointer, sizeof *pointer));
}

bool fdl_disk_map_put(fdl_disk_map *map, XXH128_hash_t key, const void *value, size_t size)
{
    uint64_t checksum = checksum_of(key, value, size);
    if (!may_take(map, sizeof checksum + size))
        return false;
    map_file *file = file_of(map, key);
    slot pointer = {tag_of(key), .size = (uint32_t)(sizeof checksum + size)};
    pthread_mutex_t *lock = &file->bucket_locks[bucket_number(map, key) % BUCKET_LOCKS];
    pthread_mutex_lock(lock);
    const bool claimed = claim_locked(map, key, &pointer);
    pthread_mutex_unlock(lock);
    if (!claimed)
        return false;
    mark_used(file, pointer.offset / map->segment_size);
    const struct iovec entry[] = {{&checksum, sizeof checksum}, {(void *)value, size}};
    const off_t offset = map->segments_start + pointer.offset;
    return check_write(map,
                       pwritev(file->descriptor, entry, FDL_LENGTH(entry), offset) == pointer.size);
}
