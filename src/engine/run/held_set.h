/* The samples that a sequencing operator holds, and their log. A snapshot refers to the log to say
 * which samples were held at its time. One thread uses a set at a time. A zeroed set is empty. */
#ifndef FDL_ENGINE_RUN_HELD_SET_H
#define FDL_ENGINE_RUN_HELD_SET_H

#include "engine/run/held.h"

typedef struct fdl_held_set {
    fdl_held_entry *held_log;
    fdl_held **members; /* by entry of the log; NULL for samples that were released */
    int64_t count;      /* of the samples that are still held */
    int64_t entry_count, capacity;
    int64_t clock; /* counts the snapshots */
} fdl_held_set;

/* False when out of memory, and `held` is then freed. */
bool fdl_held_set_add(fdl_held_set *held_set, fdl_held *held, const fdl_origin *origin,
                      int64_t tag);

/* Also frees `held`. */
void fdl_held_set_remove(fdl_held_set *held_set, fdl_held *held);

/* Records in the snapshot which samples are held now. */
void fdl_held_set_snapshot(fdl_held_set *held_set, fdl_snapshot *snapshot);

void fdl_held_set_free(fdl_held_set *held_set);

#endif
