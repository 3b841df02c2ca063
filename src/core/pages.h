/* Allocates the memory that the buffer pool and the arenas hand out. */
#ifndef FDL_CORE_PAGES_H
#define FDL_CORE_PAGES_H

#include <stddef.h>

/* Returns memory that is aligned to FDL_ALIGNMENT, or NULL when out of memory. */
void *fdl_pages_alloc(size_t size);

/* The same for memory of which little may be touched. It gets no huge pages, since the kernel
 * clears a whole page at its first use. */
void *fdl_pages_alloc_sparse(size_t size);

/* `size` must be the size that was allocated. */
void fdl_pages_free(void *memory, size_t size);

#endif
