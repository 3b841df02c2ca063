/* The batch that the caller gets. It refers only to pooled buffers, so it may outlive its
 * tree. */
#ifndef FDL_ENGINE_RUN_DELIVERED_BATCH_H
#define FDL_ENGINE_RUN_DELIVERED_BATCH_H

#include <feedline/iterator.h>

#include "engine/run/item.h"

/* A pooled buffer that all batches of one tree share. It has the names of their columns. */
typedef struct fdl_batch_shared fdl_batch_shared;

/* NULL when out of memory. */
fdl_batch_shared *fdl_batch_shared_new(const fdl_schema *schema, fdl_pool *pool);

/* The nanoseconds that callers have spent in fdl_batch_wait() since the last call. */
int64_t fdl_batch_collect_device_wait(fdl_batch_shared *shared);

/* Where a run would resume after a step. */
typedef struct fdl_resume_point {
    fdl_progress progress;
    int64_t steps; /* in that progress's pass */
} fdl_resume_point;

/* A batch is made in three steps, so that the one under the tree's lock allocates nothing. */

/* An empty batch with space for its values. NULL when out of memory. */
fdl_batch *fdl_batch_new(fdl_batch_shared *shared, fdl_pool *pool);

/* Takes over the values of a live item, and shares its progress. */
void fdl_batch_take_item(fdl_batch *batch, fdl_item *item, int64_t step);

/* Puts each value into a buffer, which also aligns its data. False when out of memory. */
bool fdl_batch_finish(fdl_batch *batch, fdl_pool *pool);

/* Gives the point after the batch. False if the batch comes from another tree than `shared`. */
bool fdl_batch_resume_point(const fdl_batch *batch, const fdl_batch_shared *shared,
                            fdl_resume_point *point);

#endif
