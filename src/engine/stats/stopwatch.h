/* Timing a span of the calling thread's work, and telling what became of the time. */
#ifndef FDL_ENGINE_STATS_STOPWATCH_H
#define FDL_ENGINE_STATS_STOPWATCH_H

#include <stdint.h>

#include "engine/stats/activity.h"

/* A thread's clocks at one moment. */
typedef struct fdl_stopwatch {
    int64_t now, cpu, queued;
    long sleeps;
} fdl_stopwatch;

/* A thread times one span at a time. */
fdl_stopwatch fdl_stopwatch_start(void);

/* With no samples, the time counts but the span does not. */
fdl_activity fdl_stopwatch_stop(const fdl_stopwatch *start, int64_t samples);

#endif
