/* What a chunk holds for one sample or batch.
 *
 * A sample that was skipped or has failed keeps its item and its place in the order, and bypasses
 * all later work. That is how an error reaches the caller at the step where it was due. */
#ifndef FDL_ENGINE_RUN_ITEM_H
#define FDL_ENGINE_RUN_ITEM_H

#include "core/operator.h"
#include "core/value.h"
#include "engine/state/progress.h"

/* One error, and what was done about it. */
typedef struct fdl_fault {
    struct fdl_fault *next;
    fdl_status status;
    fdl_on_error action;
    fdl_ticket ticket;
    char message[];
} fdl_fault;

typedef enum fdl_outcome {
    FDL_LIVE,
    FDL_EMPTY_SLOT,
    FDL_DROPPED, /* it gives up its place when its chunk is filled */
    FDL_FAILED,  /* its last fault ends the run; if that is missing, memory ran out */
} fdl_outcome;

typedef struct fdl_item {
    fdl_ticket ticket;
    fdl_origin origin;
    fdl_progress after;
    fdl_outcome outcome : 8;
    bool final; /* it failed, and nothing will follow it */
    int value_count;
    int64_t samples, combined;           /* on this rank, and on all */
    fdl_fault *faults;                   /* oldest first */
    struct fdl_row_tickets *row_tickets; /* of a batch that will be split again; else NULL */
    void *rows; /* a buffer of items, while this is a batch that is being filled */
    /* How many of them have been claimed. In a row's own item: how many of the following rows it
     * stands for too; see fdl_row_group_store(). */
    int64_t row_count;
    fdl_value values[]; /* kept, in the schema's order */
} fdl_item;

static inline size_t fdl_item_size(int value_count)
{
    return sizeof(fdl_item) + (size_t)value_count * sizeof(fdl_value);
}

static inline fdl_item *fdl_item_at(void *items, int value_count, int64_t index)
{
    return (fdl_item *)((char *)items + (size_t)index * fdl_item_size(value_count));
}

static inline void fdl_item_init(fdl_item *item, int value_count)
{
    item->after.mark = NULL;
    item->outcome = FDL_LIVE;
    item->final = false;
    item->value_count = value_count;
    item->samples = item->combined = 1;
    item->faults = NULL;
    item->row_tickets = NULL;
    item->rows = NULL;
    item->row_count = 0;
    for (int i = 0; i < value_count; i++)
        item->values[i].buffer = NULL;
}

static inline void fdl_item_drop_values(fdl_item *item)
{
    for (int i = 0; i < item->value_count; i++)
        fdl_value_drop(&item->values[i]);
}

/* Frees all that it holds. It may be cleared again. */
void fdl_item_clear(fdl_item *item);

/* Takes over all but the values and the progress. Of several inputs, the first says which sample it
 * is, and the worst what becomes of it. */
void fdl_item_inherit(fdl_item *item, fdl_item *input, bool first);

/* Hands all that it holds over to `to`, which is not initialised. */
void fdl_item_move(fdl_item *to, fdl_item *item);

/* Records an error, and makes the item a hole or a failure as `action` says. */
void fdl_item_add_fault(fdl_item *item, const fdl_ticket *ticket, fdl_status status,
                        fdl_on_error action, const char *message);

#endif
