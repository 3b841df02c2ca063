#include "device/event.h"

#include "core/base.h"
#include "core/clock.h"

/* In nanoseconds. */
enum {
    MIN_SLEEP = 50000,
    MAX_SLEEP = 1000000,
};

/* An error counts as the end, so that fdl_event_wait() gets to report it. */
static bool has_ended(cl_event event)
{
    cl_int status = CL_COMPLETE;
    if (event)
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status <= CL_COMPLETE;
}

bool fdl_event_poll(cl_event event, int64_t started, int64_t deadline)
{
    while (!has_ended(event)) {
        const int64_t now = fdl_now();
        if (now >= deadline)
            return false;
        const int64_t interval = FDL_CLAMP((now - started) / 8, MIN_SLEEP, MAX_SLEEP);
        const struct timespec sleep = fdl_timespec(FDL_MIN(interval, deadline - now));
        nanosleep(&sleep, NULL);
    }
    return true;
}

cl_int fdl_event_wait(cl_event event)
{
    return event ? clWaitForEvents(1, &event) : CL_SUCCESS;
}

void fdl_event_release(cl_event *event)
{
    if (*event)
        clReleaseEvent(*event);
    *event = NULL;
}
