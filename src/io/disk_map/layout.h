/* The files of a disk map. This header is private to its folder.
 *
 * Keys are spread over several files, because the kernel lets one thread at a time write to a file.
 * Each file has a header, then buckets of slots, and then segments of equal size. An entry is a
 * checksum and a value. Entries are appended to the current segment, and a slot points to each.
 * A process reserves space for many entries at once, so two seldom reserve the same bytes. Its
 * threads share that reserve, and take the file's lock only to renew it. Readers take no lock.
 * Space is reused a whole segment at a time. A file of zeros, or of no bytes, is empty. */
#ifndef FDL_IO_DISK_MAP_LAYOUT_H
#define FDL_IO_DISK_MAP_LAYOUT_H

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/hash.h"
#include "io/disk_map.h"

#define MARK_INTERVAL (4 * FDL_SECOND) /* between two notes that a segment is in use */

enum {
    FILE_COUNT = 16,
    SEGMENT_COUNT = 64,
    BUCKET_SLOTS = 16,
    HEADER_SPACE = 4096,
    BUCKET_LOCKS = 64, /* of each file; so many that two writers seldom want the same one */
};

typedef struct header {
    uint64_t file_limit;                 /* which fixes the layout; 0 in a new file */
    uint32_t current;                    /* the segment that is being filled */
    uint32_t filled;                     /* its bytes so far */
    uint32_t generations[SEGMENT_COUNT]; /* how often each segment has been reused */
    int64_t last_used[SEGMENT_COUNT];    /* by the wall clock */
} header;

typedef struct slot {
    uint32_t tag;        /* bits of the key */
    uint32_t generation; /* of the entry's segment; the slot is free once that has changed */
    uint32_t offset;     /* of the entry, from the first segment */
    uint32_t size;       /* of the entry; 0 in a slot that was never used */
} slot;

/* The space that this process has reserved and not yet filled. */
typedef struct reserve {
    _Alignas(8) uint32_t offset;
    uint32_t size;
} reserve;

typedef struct map_file {
    int descriptor;
    _Atomic int64_t full_until;            /* fdl_disk_map_has_space() says no until then */
    _Atomic int64_t marked[SEGMENT_COUNT]; /* when this process last set `last_used` */

    /* Only writers touch the rest, so it has a cache line of its own. */
    _Alignas(FDL_ALIGNMENT) _Atomic reserve reserve;
    _Atomic uint32_t
        generations[SEGMENT_COUNT]; /* of each segment, when it was last reserved from */
    pthread_mutex_t lock;           /* held to change the header */
    pthread_mutex_t bucket_locks[BUCKET_LOCKS]; /* held to take a slot, and before `lock` */
} map_file;

struct fdl_disk_map {
    uint32_t file_limit, bucket_count, segment_size;
    off_t segments_start;
    int64_t opened_at;
    atomic_bool write_failed; /* the disk is full or broken, so no more entries are added */
    int file_count;           /* that are open */
    map_file files[FILE_COUNT];
};

static inline map_file *file_of(fdl_disk_map *map, XXH128_hash_t key)
{
    return &map->files[key.high64 % FILE_COUNT];
}

static inline uint32_t bucket_number(const fdl_disk_map *map, XXH128_hash_t key)
{
    return (uint32_t)key.high64 / FILE_COUNT % map->bucket_count;
}

static inline off_t bucket_of(const fdl_disk_map *map, XXH128_hash_t key)
{
    return HEADER_SPACE + (off_t)bucket_number(map, key) * BUCKET_SLOTS * (off_t)sizeof(slot);
}

static inline uint32_t tag_of(XXH128_hash_t key)
{
    return (uint32_t)(key.high64 >> 32);
}

/* The slot's place and tag cover the key's high half, and the checksum covers its low half. */
static inline uint64_t checksum_of(XXH128_hash_t key, const void *value, size_t size)
{
    return XXH3_64bits_withSeed(value, size, key.low64);
}

/* What lies beyond the end of the file reads as zeros. */
static inline bool read_padded(int descriptor, off_t offset, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    return pread(descriptor, bytes, size, offset) >= 0;
}

static inline bool write_at(const map_file *file, off_t offset, const void *bytes, size_t size)
{
    return pwrite(file->descriptor, bytes, size, offset) == (ssize_t)size;
}

static inline void mark_used(map_file *file, uint32_t segment)
{
    const int64_t now = fdl_clock_read(CLOCK_REALTIME);
    if (now - file->marked[segment] < MARK_INTERVAL)
        return;
    file->marked[segment] = now;
    write_at(file, (off_t)(offsetof(header, last_used) + segment * sizeof now), &now, sizeof now);
}

/* Whether the slot points to a possible entry. */
static inline bool is_valid(const fdl_disk_map *map, const slot *at)
{
    return at->size >= sizeof(uint64_t) && at->size <= map->segment_size &&
           at->offset / map->segment_size < SEGMENT_COUNT;
}

static inline const slot *find_slot(const fdl_disk_map *map, const slot *bucket, XXH128_hash_t key)
{
    for (const slot *at = bucket; at < bucket + BUCKET_SLOTS; at++) {
        if (at->tag == tag_of(key) && is_valid(map, at))
            return at;
    }
    return NULL;
}

#endif
