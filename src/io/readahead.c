#include "io/readahead.h"

#include "core/base.h"
#include "core/clock.h"

enum {
    SLOW_NANOSECONDS = 15000, /* and half a one for each byte: no disk is as quick */
    TIMED_EVERY = 16,
    PROBE_EVERY = 256,
    FULL_CREDIT = 16 * PROBE_EVERY,

    BYTES_AHEAD = 16 << 20,
    LEAST_DISTANCE = 4,
    MOST_DISTANCE = 256,
};

void fdl_readahead_init(fdl_readahead *readahead, atomic_int *distance, int64_t mean_record_size)
{
    const int64_t records_ahead = BYTES_AHEAD / FDL_MAX(mean_record_size, 1);
    readahead->distance = distance;
    readahead->full_distance = (int)FDL_CLAMP(records_ahead, LEAST_DISTANCE, MOST_DISTANCE);
}

/* One index in `every`, in no pattern that a stride through the records could miss. */
static bool is_drawn(int64_t index, uint64_t every)
{
    return (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15) <= UINT64_MAX / every;
}

int64_t fdl_readahead_before(const fdl_readahead *readahead, int64_t index)
{
    return readahead->suspicion || is_drawn(index, TIMED_EVERY) ? fdl_now() : 0;
}

/* One slow read may have lost the CPU; it takes two in a row to start. */
void fdl_readahead_after(fdl_readahead *readahead, int64_t before, size_t size)
{
    if (before == 0)
        return;
    const bool slow = fdl_now() - before > SLOW_NANOSECONDS + (int64_t)size / 2;
    if (slow && (readahead->suspicion || *readahead->distance > 0)) {
        readahead->credit = FULL_CREDIT;
        *readahead->distance = readahead->full_distance;
    }
    if (readahead->suspicion != slow)
        readahead->suspicion = slow;
}

bool fdl_readahead_admits(fdl_readahead *readahead, int64_t index)
{
    if (atomic_fetch_sub_explicit(&readahead->credit, 1, memory_order_relaxed) <= 0)
        *readahead->distance = 0;
    return !is_drawn(index, PROBE_EVERY);
}
