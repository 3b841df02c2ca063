/* The samples that a sequencing operator holds, and the journal by which any earlier moment's can
 * be named. One thread uses it at a time. A zeroed one is empty. */
#ifndef FDL_ENGINE_HOLDING_H
#define FDL_ENGINE_HOLDING_H

#include "engine/item.h"

typedef struct fdl_held {
    struct fdl_held *older, *newer;
    int64_t entry; /* in the journal */
    _Alignas(fdl_item) char item[];
} fdl_held;

typedef struct fdl_holding {
    fdl_held *oldest, *newest;
    int64_t count;
    fdl_journal_entry *journal;
    int64_t entry_count, capacity;
    int64_t clock;
} fdl_holding;

static inline fdl_item *fdl_held_item(fdl_held *held)
{
    return (fdl_item *)held->item;
}

/* Moves the item into a buffer of its own. NULL when out of memory. */
fdl_held *fdl_held_new(fdl_item *item, fdl_pool *pool);

/* For one that was never added. Takes NULL. */
void fdl_held_free(fdl_held *held);

/* False when out of memory, and `held` is then freed. */
bool fdl_holding_add(fdl_holding *holding, fdl_held *held, int64_t tag, fdl_pool *pool);

/* Frees it, with whatever its item still has. */
void fdl_holding_remove(fdl_holding *holding, fdl_held *held);

/* Lets the mark name what is held now. */
void fdl_holding_mark(fdl_holding *holding, fdl_mark *mark);

void fdl_holding_free(fdl_holding *holding);

#endif
