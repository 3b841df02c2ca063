/* Time off the CPU is spent asleep or waiting for a CPU, and more workers help only with sleep.
 * If a span never slept, all of that time was spent waiting for a CPU. For other spans only the
 * kernel knows, and asking it is expensive. So only threads that have recently slept for a notable
 * time ask. */
#include "engine/stats/stopwatch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"

enum {
    WATCHED_CLAIMS = 8, /* claims that ask the kernel, after a claim that slept */
    MIN_SLEEP = 20000,  /* nanoseconds; a shorter sleep is ignored */
};

static _Thread_local int claims_to_watch;
static _Thread_local fdl_stopwatch last_stop; /* the end of the last span */

/* The nanoseconds for which this thread has waited for a CPU; 0 if the kernel does not say. The
 * file is not kept open, since a thousand workers would use up the process's descriptors. */
static int64_t read_queued_time(void)
{
    char text[64] = "";
    const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const char *second = read(file, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(file);
    return second ? strtoll(second, NULL, 10) : 0;
}

/* A thread that has stayed on its CPU since `earlier` cannot have slept, so getrusage() is
 * skipped then. `earlier` may be NULL. */
static fdl_stopwatch read_stopwatch(const fdl_stopwatch *earlier, bool with_queued)
{
    /* Reading the CPU clock may yield the CPU. So the queued time and the wall clock, which
     * would show that, are read after it. */
    fdl_stopwatch watch = {.cpu = fdl_cpu_now()};
    watch.queued = with_queued ? read_queued_time() : 0;
    watch.now = fdl_now();
    struct rusage usage = {.ru_nvcsw = earlier ? earlier->sleeps : 0};
    if (!earlier || (watch.now - earlier->now) - (watch.cpu - earlier->cpu) >= MIN_SLEEP)
        getrusage(RUSAGE_THREAD, &usage);
    watch.sleeps = usage.ru_nvcsw;
    return watch;
}

/* A thread that comes straight from its last claim need not ask the kernel again. */
static fdl_stopwatch resume_stopwatch(const fdl_stopwatch *last)
{
    const int64_t now = fdl_now(), gap = now - last->now;
    return gap < MIN_SLEEP ? (fdl_stopwatch){now, last->cpu + gap, .sleeps = last->sleeps}
                           : read_stopwatch(NULL, false);
}

fdl_stopwatch fdl_stopwatch_start(void)
{
    return claims_to_watch > 0 ? read_stopwatch(NULL, true) : resume_stopwatch(&last_stop);
}

fdl_activity fdl_stopwatch_stop(const fdl_stopwatch *start, int64_t samples)
{
    const bool may_sleep = claims_to_watch > 0;
    last_stop = read_stopwatch(start, may_sleep);
    const double busy = fdl_seconds(last_stop.now - start->now);
    const double cpu = fmin(fdl_seconds(last_stop.cpu - start->cpu), busy);
    const double queued = may_sleep ? fdl_seconds(FDL_MAX(last_stop.queued - start->queued, 0)) : 0;
    const double blocked = last_stop.sleeps > start->sleeps ? fmax(busy - cpu - queued, 0) : 0;
    claims_to_watch = blocked > 0.25 * cpu ? WATCHED_CLAIMS : claims_to_watch - may_sleep;
    return samples > 0 ? fdl_span((double)samples, busy, cpu, blocked)
                       : (fdl_activity){.busy = busy, .cpu = cpu, .blocked = blocked};
}
