/* Where entries lie, and their states. This is both C and OpenCL C, so the back ends cannot differ.
 *
 * A table is an array of buckets. Each has three slots, and with values of up to 8 bytes is one
 * cache line. A key lies in the first slot along its probe that was free when it came. It keeps
 * that slot, erased or not, until the table is rebuilt, so a free slot ends every search. Whether a
 * slot is free is in its mark, which leaves no key with a special meaning. */
#ifndef FDL_DEVICE_HASH_TABLE_LAYOUT_H
#define FDL_DEVICE_HASH_TABLE_LAYOUT_H

#ifndef __OPENCL_VERSION__
#include <stdbool.h>
#include <stdint.h>
#endif

#define FDL_BUCKET_SLOTS 3

/* Its slots' values follow it. */
typedef struct fdl_bucket {
    uint32_t marks[FDL_BUCKET_SLOTS + 1]; /* a state, below a device's ticket; the last is spare */
    uint64_t keys[FDL_BUCKET_SLOTS];
} fdl_bucket;

/* "Sent" is in an export that has not been confirmed. */
enum {
    FDL_SLOT_FREE,
    FDL_SLOT_GONE, /* erased, and no export needs to tell of it */
    FDL_SLOT_ERASED,
    FDL_SLOT_ERASED_SENT,
    FDL_SLOT_UNCHANGED,
    FDL_SLOT_NEW, /* modified, and in no export */
    FDL_SLOT_MODIFIED,
    FDL_SLOT_MODIFIED_SENT,
    FDL_SLOT_STATES,
};

/* A set of states has a bit for each. */
#define FDL_SLOTS(state) (1U << FDL_SLOT_##state)
#define FDL_SLOTS_ERASED (FDL_SLOTS(ERASED) | FDL_SLOTS(ERASED_SENT))
#define FDL_SLOTS_MODIFIED (FDL_SLOTS(NEW) | FDL_SLOTS(MODIFIED) | FDL_SLOTS(MODIFIED_SENT))
#define FDL_SLOTS_LIVE (FDL_SLOTS(UNCHANGED) | FDL_SLOTS_MODIFIED)
#define FDL_SLOTS_KEPT (FDL_SLOTS_LIVE | FDL_SLOTS_ERASED) /* by a rebuild */

static inline bool fdl_state_in(uint32_t state, uint32_t set)
{
    return set >> state & 1;
}

/* A map has four bits for each state. */
#define FDL_MAP(state, number) ((uint32_t)(number) << 4 * FDL_SLOT_##state)

static inline uint32_t fdl_state_map(uint32_t state, uint32_t map)
{
    return map >> 4 * state & 15;
}

/* Changes of state are a map to the bits that flip, so a state that they leave out stays. */
#define FDL_CHANGE(from, to) FDL_MAP(from, FDL_SLOT_##from ^ FDL_SLOT_##to)
#define FDL_CHANGE_ALL(to)                                                           \
    (FDL_CHANGE(FREE, to) | FDL_CHANGE(GONE, to) | FDL_CHANGE(ERASED, to) |          \
     FDL_CHANGE(ERASED_SENT, to) | FDL_CHANGE(UNCHANGED, to) | FDL_CHANGE(NEW, to) | \
     FDL_CHANGE(MODIFIED, to) | FDL_CHANGE(MODIFIED_SENT, to))
#define FDL_ON_WRITE                                                                \
    (FDL_CHANGE(FREE, NEW) | FDL_CHANGE(GONE, NEW) | FDL_CHANGE(ERASED, MODIFIED) | \
     FDL_CHANGE(ERASED_SENT, MODIFIED) | FDL_CHANGE(UNCHANGED, MODIFIED) |          \
     FDL_CHANGE(MODIFIED_SENT, MODIFIED))
#define FDL_ON_ERASE                                                                        \
    (FDL_CHANGE(NEW, GONE) | FDL_CHANGE(UNCHANGED, ERASED) | FDL_CHANGE(MODIFIED, ERASED) | \
     FDL_CHANGE(MODIFIED_SENT, ERASED))

static inline uint32_t fdl_state_after(uint32_t state, uint32_t changes)
{
    return state ^ fdl_state_map(state, changes);
}

/* The changes that give an entry the status that a caller states. */
static inline uint32_t fdl_changes_to(bool modified)
{
    return modified ? FDL_CHANGE_ALL(MODIFIED) : FDL_CHANGE_ALL(UNCHANGED);
}

/* SplitMix64's output function. */
static inline uint64_t fdl_scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
    return bits ^ bits >> 31;
}

/* Homes keep their order in a table of any size, so a rebuild streams through memory. */
static inline uint32_t fdl_probe_home(uint64_t key, uint64_t salt, uint32_t bucket_count)
{
    return (uint32_t)((fdl_scramble(key ^ salt) >> 32) * bucket_count >> 32);
}

/* The bucket after `tried` others. Growing steps stay near the home, yet escape the long runs that
 * linear probing makes in a full table. Steps of one then make sure that it reaches every bucket.
 */
static inline uint32_t fdl_probe_next(uint32_t bucket, uint32_t tried, uint32_t bucket_count)
{
    bucket += tried < 32 ? tried : 1;
    return bucket < bucket_count ? bucket : bucket % bucket_count;
}

#endif
