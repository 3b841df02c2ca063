/* The lists in which a pool keeps its idle buffers. Only pool.c includes this file.
 *
 * Idle buffers move in *bundles*: short lists of one size class. Each thread has a cache with up to
 * two bundles of each small class, and takes the pool's lock only to exchange a whole bundle. A
 * large buffer is a bundle by itself. */
#ifndef FDL_CORE_POOL_LISTS_H
#define FDL_CORE_POOL_LISTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "core/base.h"

/* Sizes are rounded up to a size class. There are 2^STEP_BITS classes for each power of two. */
enum {
    STEP_BITS = 2,
    MIN_BITS = 6,
    MAX_BITS = 46,
    SIZE_CLASS_COUNT = ((MAX_BITS - MIN_BITS) << STEP_BITS) + 1,
    BUNDLE_BITS = 16, /* a bundle of several buffers has at most 2^BUNDLE_BITS bytes */
    CACHED_CLASS_COUNT = ((BUNDLE_BITS - MIN_BITS) << STEP_BITS) + 1,
    MAX_BUNDLE_COUNT = 64,
    CPU_LIST_COUNT = 64,
};

typedef struct header {
    _Alignas(FDL_ALIGNMENT) struct fdl_pool *pool;
    void (*finish)(void *buffer);
    size_t size;
    int size_class;
    int cpu; /* the CPU that last allocated it */
    atomic_int references;
    /* These are valid while the buffer is idle. */
    int count;                  /* the buffers from this one to the end of its bundle */
    struct header *next;        /* in its bundle */
    struct header *next_bundle; /* only in the first buffer of a bundle */
} header;

static inline size_t class_capacity(int size_class)
{
    const size_t steps = (1U << STEP_BITS) + (size_class & ((1U << STEP_BITS) - 1));
    return steps << (MIN_BITS - STEP_BITS + (size_class >> STEP_BITS));
}

static inline int size_class_for(size_t size)
{
    if (size <= 1U << MIN_BITS)
        return 0;
    const int bits = 63 - __builtin_clzll(size - 1);
    const int step = (int)((size - 1) >> (bits - STEP_BITS)) - (1 << STEP_BITS);
    return ((bits - MIN_BITS) << STEP_BITS) + step + 1;
}

static inline size_t bundle_bytes(const header *bundle)
{
    return (size_t)bundle->count * class_capacity(bundle->size_class);
}

/* Puts `buffer` at the front of `bundle`, which may be NULL. */
static inline header *bundle_with(header *buffer, header *bundle)
{
    buffer->next = bundle;
    buffer->count = bundle ? bundle->count + 1 : 1;
    return buffer;
}

static inline void push_bundle(header **list, header *bundle)
{
    bundle->next_bundle = *list;
    *list = bundle;
}

/* The bundles of one size class that all threads share. They are listed by the CPU that last used
 * them. A buffer that this CPU used is still in its cache, whereas another core would have to fetch
 * each cache line before writing to it. */
typedef struct shared_bundles {
    uint64_t occupied; /* a bit for each list that is not empty */
    int count;
    header **by_cpu; /* CPU_LIST_COUNT lists, of which only the occupied are initialised */
} shared_bundles;

static inline void shared_put(shared_bundles *shared, header *bundle)
{
    const unsigned list = (unsigned)bundle->cpu % CPU_LIST_COUNT;
    bundle->next_bundle = shared->occupied >> list & 1 ? shared->by_cpu[list] : NULL;
    shared->by_cpu[list] = bundle;
    shared->occupied |= 1ULL << list;
    shared->count++;
}

/* Prefers a bundle of this CPU. NULL if there is none at all. */
static inline header *shared_take(shared_bundles *shared, int cpu)
{
    if (shared->count == 0)
        return NULL;
    const int own = (int)((unsigned)cpu % CPU_LIST_COUNT);
    const int list = shared->occupied >> own & 1 ? own : __builtin_ctzll(shared->occupied);
    header *bundle = shared->by_cpu[list];
    if (!(shared->by_cpu[list] = bundle->next_bundle))
        shared->occupied &= ~(1ULL << list);
    shared->count--;
    return bundle;
}

/* A thread that finds its cache busy does without it. That happens only if the pool is closed, or
 * if two threads share a cache, since the threads of a process get the caches in turn. */
typedef struct thread_cache {
    _Alignas(FDL_ALIGNMENT) atomic_bool busy;
    int cpu; /* on which the cache was last refilled */
    struct cached_bundles {
        header *current;
        header *full; /* so that a thread at the edge of a bundle does not exchange it each time */
    } classes[CACHED_CLASS_COUNT];
} thread_cache;

static inline bool cache_try_lock(thread_cache *cache)
{
    return !atomic_exchange_explicit(&cache->busy, true, memory_order_acquire);
}

static inline void cache_unlock(thread_cache *cache)
{
    atomic_store_explicit(&cache->busy, false, memory_order_release);
}

/* NULL if there is none. */
static inline header *cache_take(struct cached_bundles *cached)
{
    if (!cached->current)
        *cached = (struct cached_bundles){cached->full, NULL};
    header *buffer = cached->current;
    if (buffer) {
        cached->current = buffer->next;
        __builtin_prefetch(buffer->next, 1);
    }
    return buffer;
}

/* Returns a bundle for which the cache has no more space, or NULL. */
static inline header *cache_put(struct cached_bundles *cached, header *buffer, size_t max_bytes)
{
    header *current = cached->current, *surplus = NULL;
    if (current && (current->count == MAX_BUNDLE_COUNT ||
                    bundle_bytes(current) + class_capacity(buffer->size_class) > max_bytes)) {
        surplus = cached->full;
        *cached = (struct cached_bundles){NULL, current};
    }
    cached->current = bundle_with(buffer, cached->current);
    return surplus;
}

#endif
