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
    const int64_t own_start = fdl_cpu_now();
    measuring = true;
    const double samples = (double)take_for(iterator, argv[3]);
    measuring = false;
    const double all = 1000 * (cpu_microseconds() - start),
                 own = (double)(fdl_cpu_now() - own_start);
    fdl_iterator_close(iterator);
    printf("%g %g %g %g\n", all / samples, own / samples, (double)busiest_lock_time() / samples,
           (double)busiest_line_writes() / samples);
    return 0;
}
