#include "core/pool.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/fork.h"
#include "core/pages.h"

/* Sizes are rounded up to one of 2^STEP_BITS steps between two powers of two. */
enum {
    STEP_BITS = 2,
    MIN_BITS = 6,
    MAX_BITS = 46,
    SHELF_COUNT = ((MAX_BITS - MIN_BITS) << STEP_BITS) + 1,
    ALWAYS_KEPT = 4, /* so that batches larger than the idle limit are still recycled */
    WORTH_A_SEARCH = 64 << 10,
    MAX_SEARCHED = 16,
};

typedef struct header {
    _Alignas(FDL_ALIGNMENT) fdl_pool *pool;
    struct header *next; /* while idle */
    void (*finish)(void *buffer);
    size_t size;
    int shelf;
    int cpu; /* on which it was last taken */
    atomic_int references;
} header;

struct fdl_pool {
    unsigned fork_depth;
    size_t idle_limit;

    pthread_mutex_t lock; /* guards the rest */
    bool closed;
    size_t in_use; /* buffers */
    size_t idle_bytes;
    struct {
        header *first;
        int count;
    } shelves[SHELF_COUNT];
};

static size_t shelf_capacity(int shelf)
{
    const size_t steps = (1U << STEP_BITS) + (shelf & ((1U << STEP_BITS) - 1));
    return steps << (MIN_BITS - STEP_BITS + (shelf >> STEP_BITS));
}

static int shelf_for(size_t size)
{
    if (size <= 1U << MIN_BITS)
        return 0;
    const int bits = 63 - __builtin_clzll(size - 1);
    const int step = (int)((size - 1) >> (bits - STEP_BITS)) - (1 << STEP_BITS);
    return ((bits - MIN_BITS) << STEP_BITS) + step + 1;
}

/* A buffer is still in the cache of the core that filled it, and another core must fetch each line
 * from there before it may write. So a core gets its own back where one is idle. */
static header **nearest_locked(fdl_pool *pool, int shelf, int cpu)
{
    header **const first = &pool->shelves[shelf].first, **link = first;
    int left = shelf_capacity(shelf) >= WORTH_A_SEARCH ? MAX_SEARCHED : 0;
    for (; *link && left > 0; link = &(*link)->next, left--)
        if ((*link)->cpu == cpu)
            return link;
    return first;
}

static header *take_locked(fdl_pool *pool, int shelf, header **link)
{
    header *buffer = *link;
    if (buffer) {
        *link = buffer->next;
        pool->shelves[shelf].count--;
        pool->idle_bytes -= shelf_capacity(shelf);
    }
    return buffer;
}

static void free_buffer(header *buffer)
{
    fdl_pages_free(buffer, sizeof *buffer + shelf_capacity(buffer->shelf));
}

static void trim_locked(fdl_pool *pool, size_t limit)
{
    for (int shelf = SHELF_COUNT - 1; pool->idle_bytes > limit;) {
        header *buffer = take_locked(pool, shelf, &pool->shelves[shelf].first);
        if (buffer)
            free_buffer(buffer);
        else
            shelf--;
    }
}

static void unlock_or_destroy(fdl_pool *pool)
{
    const bool unused = pool->closed && pool->in_use == 0;
    pthread_mutex_unlock(&pool->lock);
    if (unused) {
        pthread_mutex_destroy(&pool->lock);
        free(pool);
    }
}

fdl_pool *fdl_pool_new(size_t idle_limit)
{
    fdl_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->fork_depth = fdl_fork_depth();
    pool->idle_limit = idle_limit;
    pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void fdl_pool_close(fdl_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closed = true;
    trim_locked(pool, 0);
    unlock_or_destroy(pool);
}

void *fdl_buffer_new(fdl_pool *pool, size_t size)
{
    if (size > (size_t)1 << MAX_BITS)
        return NULL;
    const int shelf = shelf_for(size), cpu = sched_getcpu();
    pthread_mutex_lock(&pool->lock);
    header *buffer = take_locked(pool, shelf, nearest_locked(pool, shelf, cpu));
    if (!buffer) {
        trim_locked(pool, pool->idle_limit);
        buffer = fdl_pages_alloc(sizeof *buffer + shelf_capacity(shelf));
    }
    pool->in_use += buffer != NULL;
    pthread_mutex_unlock(&pool->lock);
    if (!buffer)
        return NULL;

    buffer->pool = pool;
    buffer->finish = NULL;
    buffer->size = size;
    buffer->shelf = shelf;
    buffer->cpu = cpu;
    atomic_init(&buffer->references, 1);
    ASAN_POISON_MEMORY_REGION(buffer + 1, shelf_capacity(shelf));
    ASAN_UNPOISON_MEMORY_REGION(buffer + 1, size);
    return buffer + 1;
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
        free_buffer(buffer);
        return;
    }
    const int shelf = buffer->shelf;
    ASAN_POISON_MEMORY_REGION(buffer + 1, shelf_capacity(shelf));
    pthread_mutex_lock(&pool->lock);
    pool->in_use--;
    const bool surplus =
        pool->idle_bytes > pool->idle_limit && pool->shelves[shelf].count >= ALWAYS_KEPT;
    if (pool->closed || surplus) {
        free_buffer(buffer);
    } else {
        buffer->next = pool->shelves[shelf].first;
        pool->shelves[shelf].first = buffer;
        pool->shelves[shelf].count++;
        pool->idle_bytes += shelf_capacity(shelf);
    }
    unlock_or_destroy(pool);
}

void fdl_buffer_release(void *buffer)
{
    if (buffer && atomic_fetch_sub(&((header *)buffer - 1)->references, 1) == 1)
        recycle((header *)buffer - 1);
}

size_t fdl_buffer_size(const void *buffer)
{
    return buffer ? ((const header *)buffer - 1)->size : 0;
}
