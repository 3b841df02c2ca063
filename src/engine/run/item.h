/* What a chunk holds for one sample or batch.
 *
 * A sample that was skipped or has failed keeps its item and its place in the order, and bypasses
 * all later work. So an error reaches the caller at the step where its sample was due. */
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
    FDL_DROPPED, /* the item is removed when its chunk is filled */
    FDL_FAILED,  /* the last fault ends the run; if there is none, memory ran out */
} fdl_outcome;

typedef struct fdl_item {
    fdl_ticket ticket;
    fdl_origin origin;
    fdl_progress after;
    fdl_outcome outcome : 8;
    bool final; /* the item failed, and no item will follow it */
    int value_count;
    int64_t samples, combined; /* how many samples it has on this rank, and on all ranks */
    fdl_fault *faults;         /* oldest first */
    struct fdl_row_tickets *row_tickets; /* of a batch that will be split again; else NULL */
    void *rows; /* a buffer of items, while this is a batch that is being filled */
    union {
        int64_t row_count; /* in a batch: how many of its rows have been claimed */
        /* In a row: how many of the following rows have no item, because this item stands for them
         * too; see fdl_row_group_store(). */
        int64_t extra_rows;
    };
    fdl_value values[]; /* owned, in the schema's order */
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
    item->after.snapshot = NULL;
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

/* Frees all that the item owns. Clearing an item twice is safe. */
void fdl_item_clear(fdl_item *item);

/* Takes everything over from `input` except the values and the progress. If an item has several
 * inputs, it gets the identity of the first and the worst of their outcomes. */
void fdl_item_inherit(fdl_item *item, fdl_item *input, bool first);

/* Hands all that the item owns over to `to`, which is not initialised. */
void fdl_item_move(fdl_item *to, fdl_item *item);

/* Records an error, and makes the item an empty slot or a failure as `action` says. */
void fdl_item_add_fault(fdl_item *item, const fdl_ticket *ticket, fdl_status status,
                        fdl_on_error action, const char *message);

#endif
