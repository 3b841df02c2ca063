/* Time off the CPU is spent asleep or waiting for a CPU, and more workers help only with the first.
 * A span that never slept shows which it was. For the others only the kernel knows, and asking is
 * dear, so only threads that have lately slept for a notable while do so. */
#include "engine/stats/stopwatch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"

enum {
    WATCHED_CLAIMS = 8, /* after one that slept */
    MIN_SLEEP = 20000,  /* nanoseconds that are worth telling from work */
};

static _Thread_local int wakeful_claims;
static _Thread_local fdl_stopwatch end; /* of the last span */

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

/* A thread that has not left its CPU since `earlier`, which may be NULL, cannot have slept. */
static fdl_stopwatch read_stopwatch(const fdl_stopwatch *earlier, bool with_queued)
{
    /* Reading the CPU clock may give the CPU away, so the two that count that come after it. */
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
    return wakeful_claims < WATCHED_CLAIMS ? read_stopwatch(NULL, true) : resume_stopwatch(&end);
}

fdl_activity fdl_stopwatch_stop(const fdl_stopwatch *start, int64_t samples)
{
    const bool may_sleep = wakeful_claims < WATCHED_CLAIMS;
    end = read_stopwatch(start, may_sleep);
    const double busy = fdl_seconds(end.now - start->now);
    const double cpu = fmin(fdl_seconds(end.cpu - start->cpu), busy);
    const double queued = may_sleep ? fdl_seconds(FDL_MAX(end.queued - start->queued, 0)) : 0;
    const double blocked = end.sleeps > start->sleeps ? fmax(busy - cpu - queued, 0) : 0;
    wakeful_claims = blocked > 0.25 * cpu ? 0 : wakeful_claims + may_sleep;
    return samples > 0 ? fdl_span((double)samples, busy, cpu, blocked)
                       : (fdl_activity){.busy = busy, .cpu = cpu, .blocked = blocked};
}
