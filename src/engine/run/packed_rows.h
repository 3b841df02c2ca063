/* A packed row is all of a sample's columns in one value. The stages between a source and its batch
 * then move that one value, however many columns there are. The planner pass pack_rows says where.
 *
 * The columns lie end to end, in the order of the batch's rows. Numbers are their bytes. A string
 * is its size and then its bytes. A size takes one byte, or the byte 255 and then a size_t. */
#ifndef FDL_ENGINE_RUN_PACKED_ROWS_H
#define FDL_ENGINE_RUN_PACKED_ROWS_H

#include "engine/run/chunk.h"
#include "engine/run/worker.h"

/* For a stage that `packs`: gives the worker's sample its packed row. The values are those of `row`
 * in the worker's group, or the sample's own if `row` is -1. */
fdl_status fdl_packed_row_make(fdl_worker *worker, int64_t row);

/* For a stage that `unpacks`: stores the claim's samples in a batch from `batch_row` on, column by
 * column. It takes those from `first` up to the next that is not live, or the end of the batch.
 * Returns their number. */
int64_t fdl_packed_rows_store(fdl_worker *worker, const fdl_claim *claim, int64_t first,
                              fdl_item *batch, int64_t batch_row);

#endif
