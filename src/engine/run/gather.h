/* Copying the values that a complete batch's rows have kept into one tensor; see collate.h.
 *
 * One item may stand for several rows (see `extra_rows`). Its value then has the elements of those
 * rows end to end, and the bytes of any strings end to end after them. If the column is padded, the
 * value's shape is the largest of the rows', and its buffer begins with the shape of each row.
 * Otherwise all the rows have the value's shape. */
#ifndef FDL_ENGINE_RUN_GATHER_H
#define FDL_ENGINE_RUN_GATHER_H

#include "engine/plan/plan.h"
#include "engine/run/item.h"

/* The rows of a complete batch. */
typedef struct row_set {
    void *items;
    int value_count;
    int64_t count, live;
    fdl_item *last; /* the item that stands for the last row; collect_outcomes() finds it */
} row_set;

static inline fdl_item *row_at(const row_set *all, int64_t index)
{
    return fdl_item_at(all->items, all->value_count, index);
}

/* How many rows the item of one row stands for. Those after the first have no items. */
static inline int64_t rows_in_item(const row_set *all, int64_t index)
{
    return 1 + row_at(all, index)->extra_rows;
}

static inline fdl_tensor stacked_tensor(void *data, const fdl_column *column, int64_t count,
                                        const int64_t *shape)
{
    fdl_tensor tensor = {data, column->dtype, FDL_HOST, column->ndim + 1, {count}};
    for (int i = 0; i < column->ndim; i++)
        tensor.shape[i + 1] = shape[i] == FDL_VARIES ? 0 : shape[i];
    return tensor;
}

/* A column whose values are gathered from the rows. */
typedef struct gathered_column {
    const fdl_column *column;
    int position;               /* among a row's values */
    const fdl_batcher *padding; /* NULL if all rows must have one shape */
    fdl_value *value, *lengths;
    unsigned rounded; /* a bit for each axis of the batch that is rounded up to the multiple */
} gathered_column;

/* Gives the column's tensor its type and shape, and adds the bytes of its strings to
 * `*payload_size`. Fails if rows that are not padded differ in shape. */
fdl_status fdl_gather_measure(const gathered_column *gathered, const row_set *all,
                              const fdl_plan *plan, size_t *payload_size, fdl_error *error);

/* Makes the column, and frees the rows' values. `pool` is the one that the column needs, and
 * `row_pool` the one that those values are in. */
fdl_status fdl_gather(const gathered_column *gathered, const row_set *all, const fdl_plan *plan,
                      fdl_pool *pool, const fdl_pool *row_pool, fdl_error *error);

#endif
