#include "core/base.h"
#include "core/clock.h"
#include "core/operator.h"

enum {
    MAX_SLEEP = 20000000, /* nanoseconds; short, so that a cancelled run ends soon */
};

typedef struct delay {
    int64_t wait_us, work_us;
} delay;

static fdl_status run_delay(void *state, fdl_sample *sample, fdl_error *error)
{
    const delay *self = state;
    if (self->wait_us > 0) {
        const int64_t end = fdl_now() + self->wait_us * 1000;
        for (int64_t now = 0; (now = fdl_now()) < end && !fdl_sample_cancelled(sample);) {
            const struct timespec until = fdl_timespec(FDL_MIN(end, now + MAX_SLEEP));
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        }
    }
    if (self->work_us > 0) {
        const int64_t end = fdl_cpu_now() + self->work_us * 1000;
        while (fdl_cpu_now() < end && !fdl_sample_cancelled(sample))
            continue;
    }
    return FDL_OK;
}

static fdl_status open_delay(void *state, fdl_operator *op, fdl_error *error)
{
    if (((const delay *)state)->wait_us > 0)
        op->flags |= FDL_WAITS;
    return FDL_OK;
}

const fdl_descriptor fdl_delay_op = {
    .name = "delay",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .help = "Spends time on each sample and changes nothing: for measuring and teaching.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(delay, wait_us, INT), .fallback = "0", .min = 0, .max = 3.6e9,
             .help = "Microseconds to sleep."},
            {FDL_PARAM(delay, work_us, INT), .fallback = "0", .min = 0, .max = 3.6e9,
             .help = "Microseconds of CPU time to burn."},
            {0},
        },
    .state_size = sizeof(delay),
    .open = open_delay,
    .run = run_delay,
};
