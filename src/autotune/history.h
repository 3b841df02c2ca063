/* The tuner's recent observations, and a test for whether a cost has changed or is only noisy.
 *
 * A tick is one observation. A series is the activity of one stage, or of the trainer, over the
 * ticks. A stage's series has the stage's number, and the trainer's comes after all stages. */
#ifndef FDL_AUTOTUNE_HISTORY_H
#define FDL_AUTOTUNE_HISTORY_H

#include <stdint.h>

#include "core/arena.h"
#include "engine/stats/activity.h"

#define FDL_HISTORY_TICKS 128

typedef struct fdl_history {
    int series_count;
    int64_t ticks; /* closed so far; a tick stays open until some span has finished */
    struct fdl_tick {
        double seconds, waited;
        fdl_activity *series;
    } ring[FDL_HISTORY_TICKS + 1];
} fdl_history;

/* The sums between two ticks, as far as the history still has them. */
typedef struct fdl_interval {
    double seconds, waited;
    fdl_activity activity;
} fdl_interval;

/* False when out of memory. */
bool fdl_history_init(fdl_history *history, int stage_count, fdl_arena *arena);

/* Adds an observation, and returns whether that closed a tick. */
bool fdl_history_add(fdl_history *history, const fdl_observation *seen);

fdl_interval fdl_history_between(const fdl_history *history, int series, int64_t first,
                                 int64_t end);

static inline fdl_interval fdl_history_since(const fdl_history *history, int series, int64_t first)
{
    return fdl_history_between(history, series, first, history->ticks);
}

/* The tick since which a series' cost has differed from its cost from `first` on. -1 if it has
 * not changed. */
int64_t fdl_history_find_change(const fdl_history *history, int series, int64_t first);

/* Whether the cost of `one` is over `factor` times that of `other`, and differs by more than
 * their variance explains. */
bool fdl_activity_costs_more(const fdl_activity *one, const fdl_activity *other, double factor);

#endif
