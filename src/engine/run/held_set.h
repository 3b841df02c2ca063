/* The samples that a sequencing operator holds, and the journal by which any earlier moment's can
 * be named. One thread uses it at a time. A zeroed one is empty. */
#ifndef FDL_ENGINE_RUN_HELD_SET_H
#define FDL_ENGINE_RUN_HELD_SET_H

#include "engine/run/held.h"

typedef struct fdl_held_set {
    fdl_journal_entry *journal;
    fdl_held **members; /* by entry of the journal; NULL for those that have left */
    int64_t count;      /* of those that have not */
    int64_t entry_count, capacity;
    int64_t clock;
    /* By entry, if a resumed run rewinds to the oldest sample: where the input stood before it. */
    struct fdl_mark_input *rewind_points;
    int64_t oldest; /* no member has an earlier entry */
} fdl_held_set;

/* `rewind_point` is NULL for all of a set's samples, or for none; the set retains it. False when
 * out of memory, and `held` is then freed. */
bool fdl_held_set_add(fdl_held_set *holding, fdl_held *held, const fdl_origin *origin, int64_t tag,
                      const struct fdl_mark_input *rewind_point);

/* The rewind point of the oldest sample, in a set that is not empty. The caller borrows it. */
struct fdl_mark_input fdl_held_set_rewind_point(fdl_held_set *holding);

/* Frees it too. */
void fdl_held_set_remove(fdl_held_set *holding, fdl_held *held);

/* Lets the mark name what is held now. */
void fdl_held_set_mark(fdl_held_set *holding, fdl_mark *mark);

void fdl_held_set_free(fdl_held_set *holding);

#endif
