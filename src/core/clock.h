/* Clocks, in nanoseconds. */
#ifndef FDL_CORE_CLOCK_H
#define FDL_CORE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define FDL_SECOND INT64_C(1000000000)

static inline int64_t fdl_clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FDL_SECOND + now.tv_nsec;
}

static inline int64_t fdl_now(void)
{
    return fdl_clock_read(CLOCK_MONOTONIC);
}

/* The CPU time that the calling thread has used. */
static inline int64_t fdl_cpu_now(void)
{
    return fdl_clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static inline double fdl_seconds(int64_t time)
{
    return (double)time / FDL_SECOND;
}

static inline struct timespec fdl_timespec(int64_t time)
{
    return (struct timespec){time / FDL_SECOND, time % FDL_SECOND};
}

#define FDL_NO_DEADLINE INT64_MAX

/* For a timeout, which may be negative or infinite. */
static inline int64_t fdl_deadline_after(double seconds)
{
    return seconds >= 1e9 ? FDL_NO_DEADLINE
                          : fdl_now() + (seconds > 0 ? (int64_t)(seconds * FDL_SECOND) : 0);
}

#endif
