/* Prints four figures for each sample: the nanoseconds of all threads, of the caller's thread, and
 * under the busiest lock; and the writes to the busiest shared cache line.
 *
 *     contention YAML WORKERS SECONDS SLOWDOWN
 *
 * It warms up for as long as it measures. Claims are sized by time, so a library that counts its
 * writes would make far more claims. All clocks are slowed down by SLOWDOWN to make up for that.
 */
#include "../take.h"
#include "contention.h"
#include "core/clock.h"

enum {
    BURSTS = 50,
    BURST_PAUSE = 10000000, /* nanoseconds */
    BURST_CHUNKS = 128,
};

atomic_bool measuring;

static double slowdown = 1;

__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = __real_clock_gettime(clock, time);
    *time = fdl_timespec((int64_t)((double)(time->tv_sec * FDL_SECOND + time->tv_nsec) / slowdown));
    return result;
}

static int64_t take_for(fdl_iterator *iterator, const char *seconds)
{
    int64_t samples = 0;
    const int64_t deadline = fdl_deadline_after(strtod(seconds, NULL) / slowdown);
    while (fdl_now() < deadline)
        samples += take(iterator, 16);
    return samples;
}

/* A caller that is the limit never sleeps. So this lets batches pile up, and then times taking
 * them.
 */
static double caller_nanoseconds(fdl_iterator *iterator)
{
    int64_t samples = 0, time = 0;
    for (int burst = 0; burst < BURSTS; burst++) {
        nanosleep(&(struct timespec){.tv_nsec = BURST_PAUSE}, NULL);
        const int64_t start = fdl_cpu_now();
        for (fdl_batch *batch; fdl_iterator_next_within(iterator, 0, &batch, NULL) == FDL_OK;) {
            samples += fdl_batch_size(batch);
            fdl_batch_release(batch);
        }
        time += fdl_cpu_now() - start;
    }
    return (double)time / (double)samples;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: contention YAML WORKERS SECONDS SLOWDOWN\n", stderr);
        return 2;
    }
    slowdown = strtod(argv[4], NULL);
    fdl_iterator *iterator = open_endless(
        argv[1], (fdl_options){.workers = (int)strtol(argv[2], NULL, 10), .device = "host"});
    take_for(iterator, argv[3]);
    const double start = cpu_microseconds();
    measuring = true;
    const double samples = (double)take_for(iterator, argv[3]);
    measuring = false;
    const double all = 1000 * (cpu_microseconds() - start);
    fdl_iterator_close(iterator);

    iterator = open_endless(
        argv[1], (fdl_options){.workers = 1, .connector = BURST_CHUNKS, .device = "host"});
    take(iterator, 1);
    const double own = caller_nanoseconds(iterator);
    fdl_iterator_close(iterator);
    printf("%g %g %g %g\n", all / samples, own, (double)busiest_lock_time() / samples,
           (double)busiest_line_writes() / samples);
    return 0;
}
