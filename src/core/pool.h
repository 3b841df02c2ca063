/* A pool of reference-counted buffers. A released buffer becomes idle, and is reused for a later
 * request of a similar size. All functions are thread-safe. Each thread caches a few small buffers,
 * so most calls touch no memory that threads share. */
#ifndef FDL_CORE_POOL_H
#define FDL_CORE_POOL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct fdl_pool fdl_pool;

/* Once its idle buffers exceed `idle_limit` bytes, the pool keeps only a few more of each size that
 * is in use. */
fdl_pool *fdl_pool_new(size_t idle_limit);

/* Hands out pinned memory, which a GPU can read while the CPU does other work. The pool makes one
 * call at a time. */
typedef struct fdl_pinned_allocator {
    /* Returns memory that is aligned to FDL_ALIGNMENT, or NULL if there is none. */
    void *(*allocate)(struct fdl_pinned_allocator *self, size_t size);
    void (*free)(struct fdl_pinned_allocator *self, void *memory, size_t size);
} fdl_pinned_allocator;

/* Copying a buffer below this size is quicker than giving it a transfer of its own. */
#define FDL_MIN_PINNED_SIZE (32 << 10)

/* A pool whose buffers come from `allocator`. The allocator must stay valid until the pool is
 * closed and those buffers are released. */
fdl_pool *fdl_pool_new_pinned(fdl_pinned_allocator *allocator, size_t idle_limit);

/* Gives a pool that is not yet in use such a pool as its second. False when out of memory. */
bool fdl_pool_add_pinned(fdl_pool *pool, fdl_pinned_allocator *allocator);

/* Returns that second pool, or `pool` if there is none. It gives an ordinary buffer for a request
 * below FDL_MIN_PINNED_SIZE, and when the allocator has no memory. */
fdl_pool *fdl_pool_pinned(fdl_pool *pool);

/* Frees the idle buffers. Buffers in use stay valid, and the last release frees the pool. */
void fdl_pool_close(fdl_pool *pool);

/* Returns an uninitialised buffer with one reference, aligned to FDL_ALIGNMENT. Returns NULL when
 * out of memory. */
void *fdl_buffer_new(fdl_pool *pool, size_t size);

/* The same for an ordinary pool, and a buffer of which little may be touched. */
void *fdl_buffer_new_sparse(fdl_pool *pool, size_t size);

/* Sets a function that is called when the buffer's last reference is released. */
void fdl_buffer_on_release(void *buffer, void (*finish)(void *buffer));

/* Both accept NULL. */
void *fdl_buffer_retain(void *buffer);
void fdl_buffer_release(void *buffer);

/* False for NULL. */
bool fdl_buffer_is_pinned(const void *buffer);

/* Makes the memory budget count `size` more bytes for the buffer, since it keeps those alive. */
void fdl_buffer_add_size(void *buffer, size_t size);

/* The size that was requested, and any that was added; 0 for NULL. */
size_t fdl_buffer_size(const void *buffer);

/* Starts to fetch a buffer's reference count and first `size` bytes into this core's cache. */
void fdl_buffer_prefetch(const void *buffer, size_t size);

#endif
