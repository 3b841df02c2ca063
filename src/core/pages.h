/* Memory from the system, for the pool and the arenas. */
#ifndef FDL_CORE_PAGES_H
#define FDL_CORE_PAGES_H

#include <stddef.h>

/* Aligned to FDL_ALIGNMENT, and NULL when out of memory. */
void *fdl_pages_alloc(size_t size);

/* `size` is the one that was asked for. */
void fdl_pages_free(void *memory, size_t size);

#endif
