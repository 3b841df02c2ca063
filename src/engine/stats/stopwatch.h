/* Times a span of the calling thread's work, and splits the time into running, sleeping and
 * waiting for a CPU. */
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

/* With no samples, the result has the time but counts as no span. */
fdl_activity fdl_stopwatch_stop(const fdl_stopwatch *start, int64_t samples);

#endif
