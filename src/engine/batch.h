/* What the caller gets. A batch refers to nothing but pooled buffers, so it outlives its tree. */
#ifndef FDL_ENGINE_BATCH_H
#define FDL_ENGINE_BATCH_H

#include <feedline/iterator.h>

#include "engine/item.h"

/* A buffer with the schema's column names, for all batches to share. NULL when out of memory. */
void *fdl_batch_names_new(const fdl_schema *schema, fdl_pool *pool);

/* Shares the values of a live item. NULL when out of memory. */
fdl_batch *fdl_batch_new(const fdl_item *item, void *names, int64_t step, fdl_pool *pool);

#endif
