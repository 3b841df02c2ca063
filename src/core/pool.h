/* Reference-counted buffers that are recycled by size. Everything here is safe from any thread. */
#ifndef FDL_CORE_POOL_H
#define FDL_CORE_POOL_H

#include <stddef.h>

typedef struct fdl_pool fdl_pool;

/* Beyond `idle_limit` bytes, the pool keeps only a few idle buffers of the sizes now in use. */
fdl_pool *fdl_pool_new(size_t idle_limit);

/* Frees the idle buffers. The rest stay valid, and the pool goes with the last of them. */
void fdl_pool_close(fdl_pool *pool);

/* Uninitialised, aligned to FDL_ALIGNMENT, with one reference; NULL when out of memory. */
void *fdl_buffer_new(fdl_pool *pool, size_t size);

/* Has its last release call `finish` first. */
void fdl_buffer_on_release(void *buffer, void (*finish)(void *buffer));

/* These take NULL. */
void *fdl_buffer_retain(void *buffer);
void fdl_buffer_release(void *buffer);

/* The size that was asked for; 0 for NULL. */
size_t fdl_buffer_size(const void *buffer);

#endif
