#include "spend.h"

#include <time.h>

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void spend(double wait, double work)
{
    const long nanoseconds = (long)(1e9 * wait);
    if (nanoseconds > 0)
        nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
    const double end = cpu_seconds() + work;
    while (cpu_seconds() < end)
        continue;
}
