#include "core/pool.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/fork.h"
#include "core/pages.h"
#include "core/pool_lists.h"
#include "core/prefetch.h"
#include "core/thread.h"

enum {
    /* Each class may keep this many, so that batches larger than the idle limit are reused. */
    MIN_IDLE_BUNDLES = 4,
    CACHE_COUNT = 256,
    BUNDLES_IN_LIMIT = 256, /* a small idle limit makes bundles small too */
};

struct fdl_pool {
    unsigned fork_depth;
    size_t idle_limit;
    size_t max_bundle_bytes; /* threads do not cache larger buffers; 0 for a pool without caches */
    fdl_pool *pinned;        /* may be NULL */
    /* These are set only in a pool of pinned memory. */
    fdl_pinned_allocator *allocator;
    fdl_pool *ordinary;
    thread_cache *_Atomic caches[CACHE_COUNT]; /* each is made when a thread first needs it */

    _Alignas(FDL_ALIGNMENT) pthread_mutex_t lock; /* guards the fields below */
    bool closed;
    size_t lent; /* the number of buffers that are in use, or in a thread's cache */
    size_t idle_bytes;
    shared_bundles idle[SIZE_CLASS_COUNT];
    header *lists[SIZE_CLASS_COUNT][CPU_LIST_COUNT]; /* most of these pages are never touched */
};

/* A closed pool has this in place of the caches that were never made. */
static thread_cache closed_cache = {.busy = true};

/* Returns the cache that is then at `place`. NULL when out of memory. */
__attribute__((noinline)) static thread_cache *make_cache(thread_cache *_Atomic *place)
{
    thread_cache *made = aligned_alloc(FDL_ALIGNMENT, sizeof *made), *other = NULL;
    if (!made || atomic_compare_exchange_strong(place, &other, memset(made, 0, sizeof *made)))
        return made;
    free(made);
    return other;
}

/* Returns the calling thread's cache, locked. NULL if it cannot have one for this class. */
static inline thread_cache *lock_cache(fdl_pool *pool, int size_class)
{
    static atomic_uint thread_count;
    static _Thread_local unsigned thread_number;
    if (class_capacity(size_class) > pool->max_bundle_bytes)
        return NULL;
    if (thread_number == 0)
        thread_number = ++thread_count;
    thread_cache *_Atomic *place = &pool->caches[thread_number % CACHE_COUNT];
    thread_cache *cache = *place;
    if (!cache)
        cache = make_cache(place);
    return cache && cache_try_lock(cache) ? cache : NULL;
}

static void free_buffer(header *buffer, fdl_pinned_allocator *allocator)
{
    const size_t size = sizeof *buffer + class_capacity(buffer->size_class);
    if (allocator) {
        ASAN_UNPOISON_MEMORY_REGION(buffer, size);
        allocator->free(allocator, buffer, size);
    } else {
        fdl_pages_free(buffer, size);
    }
}

static void free_bundles(header *list, fdl_pinned_allocator *allocator)
{
    while (list) {
        header *buffer = list;
        list = list->next_bundle;
        for (header *next = NULL; buffer; buffer = next) {
            next = buffer->next;
            free_buffer(buffer, allocator);
        }
    }
}

/* Takes out the largest idle buffers until at most `limit` bytes are left, and returns them. */
static header *trim_locked(fdl_pool *pool, size_t limit)
{
    header *trimmed = NULL;
    for (int size_class = SIZE_CLASS_COUNT - 1; pool->idle_bytes > limit;) {
        header *bundle = shared_take(&pool->idle[size_class], 0);
        if (!bundle) {
            size_class--;
            continue;
        }
        pool->idle_bytes -= bundle_bytes(bundle);
        push_bundle(&trimmed, bundle);
    }
    return trimmed;
}

/* Releases the lock, and frees a list of bundles. A pinned allocator is called with the lock held,
 * as its interface promises. The pool itself is freed if it is closed and has lent nothing. */
static void unlock_and_free(fdl_pool *pool, header *unwanted)
{
    const bool is_pinned = pool->allocator != NULL, unused = pool->closed && pool->lent == 0;
    if (is_pinned)
        free_bundles(unwanted, pool->allocator);
    pthread_mutex_unlock(&pool->lock);
    if (!is_pinned)
        free_bundles(unwanted, NULL);
    if (unused) {
        pthread_mutex_destroy(&pool->lock);
        for (int i = 0; i < CACHE_COUNT; i++) {
            if (pool->caches[i] != &closed_cache)
                free(pool->caches[i]);
        }
        free(pool);
    }
}

/* Makes a bundle idle, or frees it if the pool keeps enough. Takes NULL. */
static void give_back(fdl_pool *pool, header *bundle)
{
    if (!bundle)
        return;
    shared_bundles *idle = &pool->idle[bundle->size_class];
    header *unwanted = NULL;
    pthread_mutex_lock(&pool->lock);
    pool->lent -= (size_t)bundle->count;
    if (pool->closed || (pool->idle_bytes > pool->idle_limit && idle->count >= MIN_IDLE_BUNDLES)) {
        push_bundle(&unwanted, bundle);
    } else {
        shared_put(idle, bundle);
        pool->idle_bytes += bundle_bytes(bundle);
    }
    unlock_and_free(pool, unwanted);
}

/* Returns an idle bundle, or else one new buffer. NULL when out of memory. */
static header *borrow(fdl_pool *pool, int size_class, int cpu, bool sparse)
{
    const size_t size = sizeof(header) + class_capacity(size_class);
    pthread_mutex_lock(&pool->lock);
    header *bundle = shared_take(&pool->idle[size_class], cpu);
    if (bundle) {
        pool->idle_bytes -= bundle_bytes(bundle);
        pool->lent += (size_t)bundle->count;
        pthread_mutex_unlock(&pool->lock);
        return bundle;
    }
    header *unwanted = trim_locked(pool, pool->idle_limit);
    if (pool->allocator) {
        free_bundles(unwanted, pool->allocator);
        bundle = pool->allocator->allocate(pool->allocator, size);
    } else {
        pthread_mutex_unlock(&pool->lock);
        free_bundles(unwanted, NULL);
        bundle = sparse ? fdl_pages_alloc_sparse(size) : fdl_pages_alloc(size);
        pthread_mutex_lock(&pool->lock);
    }
    pool->lent += bundle != NULL;
    pthread_mutex_unlock(&pool->lock);
    if (bundle)
        *bundle = (header){.pool = pool, .size_class = size_class, .count = 1};
    return bundle;
}

static fdl_pool *new_pool(fdl_pinned_allocator *allocator, size_t idle_limit, size_t bundle_bytes)
{
    fdl_pool *pool = aligned_alloc(FDL_ALIGNMENT, sizeof *pool);
    if (!pool)
        return NULL;
    memset(pool, 0, offsetof(fdl_pool, lists));
    for (int i = 0; i < SIZE_CLASS_COUNT; i++)
        pool->idle[i].by_cpu = pool->lists[i];
    pool->fork_depth = fdl_fork_depth();
    pool->idle_limit = idle_limit;
    pool->max_bundle_bytes = bundle_bytes;
    pool->allocator = allocator;
    fdl_spinning_mutex_init(&pool->lock);
    return pool;
}

fdl_pool *fdl_pool_new(size_t idle_limit)
{
    return new_pool(NULL, idle_limit, FDL_MIN(idle_limit / BUNDLES_IN_LIMIT, 1U << BUNDLE_BITS));
}

fdl_pool *fdl_pool_new_pinned(fdl_pinned_allocator *allocator, size_t idle_limit)
{
    return new_pool(allocator, idle_limit, 0);
}

/* With an idle limit of 0, the allocator gets all idle memory back before it is asked for more. */
bool fdl_pool_add_pinned(fdl_pool *pool, fdl_pinned_allocator *allocator)
{
    pool->pinned = fdl_pool_new_pinned(allocator, 0);
    if (!pool->pinned)
        return false;
    pool->pinned->ordinary = pool;
    return true;
}

fdl_pool *fdl_pool_pinned(fdl_pool *pool)
{
    return pool->pinned ? pool->pinned : pool;
}

/* Frees a bundle, which may be NULL, and returns how many buffers it had. */
static size_t free_cached(header *bundle)
{
    if (!bundle)
        return 0;
    const size_t count = (size_t)bundle->count;
    bundle->next_bundle = NULL;
    free_bundles(bundle, NULL);
    return count;
}

/* The caches stay locked, so every later release goes straight to the pool. */
static void close_pool(fdl_pool *pool)
{
    size_t freed = 0;
    for (int i = 0; i < CACHE_COUNT; i++) {
        thread_cache *cache = NULL;
        if (atomic_compare_exchange_strong(&pool->caches[i], &cache, &closed_cache))
            continue;
        while (!cache_try_lock(cache))
            sched_yield();
        for (int size_class = 0; size_class < CACHED_CLASS_COUNT; size_class++)
            freed += free_cached(cache->classes[size_class].current) +
                     free_cached(cache->classes[size_class].full);
    }
    pthread_mutex_lock(&pool->lock);
    pool->lent -= freed;
    pool->closed = true;
    unlock_and_free(pool, trim_locked(pool, 0));
}

void fdl_pool_close(fdl_pool *pool)
{
    if (pool && pool->pinned)
        close_pool(pool->pinned);
    if (pool)
        close_pool(pool);
}

static header *take_with_cache(fdl_pool *pool, thread_cache *cache, int size_class)
{
    struct cached_bundles *cached = &cache->classes[size_class];
    if (!cached->current && !cached->full) {
        cache->cpu = sched_getcpu();
        cached->current = borrow(pool, size_class, cache->cpu, false);
    }
    header *buffer = cache_take(cached);
    if (buffer)
        buffer->cpu = cache->cpu;
    cache_unlock(cache);
    return buffer;
}

static header *take_without_cache(fdl_pool *pool, int size_class, bool sparse)
{
    const int cpu = sched_getcpu();
    header *buffer = borrow(pool, size_class, cpu, sparse);
    if (buffer) {
        give_back(pool, buffer->next);
        buffer->cpu = cpu;
    }
    return buffer;
}

static void *new_buffer(fdl_pool *pool, size_t size, bool sparse)
{
    if (size > (size_t)1 << MAX_BITS)
        return NULL;
    const int size_class = size_class_for(size);
    thread_cache *cache = lock_cache(pool, size_class);
    header *buffer = cache ? take_with_cache(pool, cache, size_class)
                           : take_without_cache(pool, size_class, sparse);
    if (!buffer)
        return NULL;
    buffer->finish = NULL;
    buffer->size = size;
    atomic_init(&buffer->references, 1);
    ASAN_POISON_MEMORY_REGION(buffer + 1, class_capacity(size_class));
    ASAN_UNPOISON_MEMORY_REGION(buffer + 1, size);
    return buffer + 1;
}

void *fdl_buffer_new(fdl_pool *pool, size_t size)
{
    if (!pool->ordinary)
        return new_buffer(pool, size, false);
    void *buffer = size >= FDL_MIN_PINNED_SIZE ? new_buffer(pool, size, false) : NULL;
    return buffer ? buffer : new_buffer(pool->ordinary, size, false);
}

void *fdl_buffer_new_sparse(fdl_pool *pool, size_t size)
{
    return new_buffer(pool, size, true);
}

void fdl_buffer_on_release(void *buffer, void (*finish)(void *buffer))
{
    ((header *)buffer - 1)->finish = finish;
}

void *fdl_buffer_retain(void *buffer)
{
    if (buffer)
        atomic_fetch_add_explicit(&((header *)buffer - 1)->references, 1, memory_order_relaxed);
    return buffer;
}

static void recycle(header *buffer)
{
    fdl_pool *pool = buffer->pool;
    if (buffer->finish)
        buffer->finish(buffer + 1);
    if (pool->fork_depth != fdl_fork_depth()) {
        free_buffer(buffer, pool->allocator);
        return;
    }
    const int size_class = buffer->size_class;
    ASAN_POISON_MEMORY_REGION(buffer + 1, class_capacity(size_class));
    thread_cache *cache = lock_cache(pool, size_class);
    if (!cache) {
        give_back(pool, bundle_with(buffer, NULL));
        return;
    }
    header *surplus = cache_put(&cache->classes[size_class], buffer, pool->max_bundle_bytes);
    cache_unlock(cache);
    give_back(pool, surplus);
}

void fdl_buffer_release(void *buffer)
{
    if (buffer && fdl_release_reference(&((header *)buffer - 1)->references))
        recycle((header *)buffer - 1);
}

bool fdl_buffer_is_pinned(const void *buffer)
{
    return buffer && ((const header *)buffer - 1)->pool->allocator;
}

void fdl_buffer_add_size(void *buffer, size_t size)
{
    ((header *)buffer - 1)->size += size;
}

size_t fdl_buffer_size(const void *buffer)
{
    return buffer ? ((const header *)buffer - 1)->size : 0;
}

void fdl_buffer_prefetch(const void *buffer, size_t size)
{
    __builtin_prefetch((const header *)buffer - 1, 1);
    fdl_prefetch_bytes(buffer, size);
}
