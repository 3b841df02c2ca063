/* The last observations, tick by tick, and telling a changed cost from a noisy one.
 *
 * A party is a stage, or the trainer, whose number is the stage count. */
#ifndef FDL_AUTOTUNE_HISTORY_H
#define FDL_AUTOTUNE_HISTORY_H

#include <stdint.h>

#include "core/arena.h"
#include "engine/stats/activity.h"

#define FDL_HISTORY_TICKS 128

typedef struct fdl_history {
    int party_count;
    int64_t ticks; /* ever closed; one in which nothing was finished stays open */
    struct fdl_tick {
        double seconds, waited;
        fdl_activity *parties;
    } ring[FDL_HISTORY_TICKS + 1];
} fdl_history;

/* What lies between two ticks, as far as that is still known. */
typedef struct fdl_stretch {
    double seconds, waited;
    fdl_activity activity;
} fdl_stretch;

/* False when out of memory. */
bool fdl_history_init(fdl_history *history, int stage_count, fdl_arena *arena);

/* Whether that closed a tick. */
bool fdl_history_add(fdl_history *history, const fdl_observation *seen);

fdl_stretch fdl_history_between(const fdl_history *history, int party, int64_t first, int64_t end);

static inline fdl_stretch fdl_history_since(const fdl_history *history, int party, int64_t first)
{
    return fdl_history_between(history, party, first, history->ticks);
}

/* The tick from which a party's cost has been another than it was from `first` on, or -1. */
int64_t fdl_history_find_change(const fdl_history *history, int party, int64_t first);

/* Whether one's cost is `factor` times the other's, by more than their spread explains. */
bool fdl_activity_costs_more(const fdl_activity *one, const fdl_activity *other, double factor);

#endif
