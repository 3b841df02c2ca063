/* The samples that a sequencing operator holds, and the journal by which any earlier moment's can
 * be named. One thread uses it at a time. A zeroed one is empty. */
#ifndef FDL_ENGINE_RUN_HOLDING_H
#define FDL_ENGINE_RUN_HOLDING_H

#include "engine/run/held.h"

typedef struct fdl_holding {
    fdl_journal_entry *journal;
    fdl_held **members; /* by entry of the journal; NULL for those that have left */
    int64_t count;      /* of those that have not */
    int64_t entry_count, capacity;
    int64_t clock;
} fdl_holding;

/* False when out of memory, and `held` is then freed. */
bool fdl_holding_add(fdl_holding *holding, fdl_held *held, const fdl_origin *origin, int64_t tag);

/* Frees it too. */
void fdl_holding_remove(fdl_holding *holding, fdl_held *held);

/* Lets the mark name what is held now. */
void fdl_holding_mark(fdl_holding *holding, fdl_mark *mark);

void fdl_holding_free(fdl_holding *holding);

#endif
