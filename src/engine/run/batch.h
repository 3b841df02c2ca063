/* What the caller gets. A batch refers to nothing but pooled buffers, so it outlives its tree. */
#ifndef FDL_ENGINE_RUN_BATCH_H
#define FDL_ENGINE_RUN_BATCH_H

#include <feedline/iterator.h>

#include "engine/run/item.h"

/* A buffer with the schema's column names, for all batches to share. NULL when out of memory. */
void *fdl_batch_names_new(const fdl_schema *schema, fdl_pool *pool);

/* Where the caller stands after a step. */
typedef struct fdl_standing {
    fdl_progress progress;
    int64_t steps; /* in that progress's pass */
} fdl_standing;

/* Shares the values and the progress of a live item. NULL when out of memory. */
fdl_batch *fdl_batch_new(const fdl_item *item, void *names, int64_t step, fdl_pool *pool);

/* False if the batch is not one of those that share `names`. */
bool fdl_batch_standing(const fdl_batch *batch, const void *names, fdl_standing *standing);

#endif
