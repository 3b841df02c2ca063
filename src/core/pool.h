/* A pool of reference-counted buffers. A released buffer becomes idle, and is reused for a later
 * request of a similar size. All functions are thread-safe. */
#ifndef FDL_CORE_POOL_H
#define FDL_CORE_POOL_H

#include <stddef.h>

typedef struct fdl_pool fdl_pool;

/* Once its idle buffers exceed `idle_limit` bytes, the pool keeps only a few more of each size that
 * is in use. */
fdl_pool *fdl_pool_new(size_t idle_limit);

/* Frees the idle buffers. Buffers in use stay valid, and the last release frees the pool. */
void fdl_pool_close(fdl_pool *pool);

/* Returns an uninitialised buffer with one reference, aligned to FDL_ALIGNMENT. Returns NULL when
 * out of memory. */
void *fdl_buffer_new(fdl_pool *pool, size_t size);

/* Sets a function that is called when the buffer's last reference is released. */
void fdl_buffer_on_release(void *buffer, void (*finish)(void *buffer));

/* Both accept NULL. */
void *fdl_buffer_retain(void *buffer);
void fdl_buffer_release(void *buffer);

/* The size that was requested; 0 for NULL. */
size_t fdl_buffer_size(const void *buffer);

/* Starts to fetch a buffer's reference count and first `size` bytes into this core's cache. */
void fdl_buffer_prefetch(const void *buffer, size_t size);

#endif
