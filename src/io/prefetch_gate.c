#include "io/prefetch_gate.h"

#include "core/base.h"
#include "core/clock.h"

enum {
    SLOW_NANOSECONDS = 15000, /* and half a one for each byte: no disk is as quick */
    TIMED_EVERY = 16,
    PROBE_EVERY = 256,
    FULL_CREDIT = 16 * PROBE_EVERY,

    BYTES_AHEAD = 16 << 20,
    MIN_DISTANCE = 4,
    MAX_DISTANCE = 256,
};

void fdl_prefetch_gate_init(fdl_prefetch_gate *prefetch_gate, atomic_int *distance,
                            int64_t mean_record_size)
{
    const int64_t records_ahead = BYTES_AHEAD / FDL_MAX(mean_record_size, 1);
    prefetch_gate->distance = distance;
    prefetch_gate->full_distance = (int)FDL_CLAMP(records_ahead, MIN_DISTANCE, MAX_DISTANCE);
}

/* One index in `every`, in no pattern that a stride through the records could miss. */
static bool is_drawn(int64_t index, uint64_t every)
{
    return (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15) <= UINT64_MAX / every;
}

int64_t fdl_prefetch_gate_before(const fdl_prefetch_gate *prefetch_gate, int64_t index)
{
    return prefetch_gate->suspicion || is_drawn(index, TIMED_EVERY) ? fdl_now() : 0;
}

/* One slow read may have lost the CPU; it takes two in a row to start. */
void fdl_prefetch_gate_after(fdl_prefetch_gate *prefetch_gate, int64_t before, size_t size)
{
    if (before == 0)
        return;
    const bool slow = fdl_now() - before > SLOW_NANOSECONDS + (int64_t)size / 2;
    if (slow && (prefetch_gate->suspicion || *prefetch_gate->distance > 0)) {
        prefetch_gate->credit = FULL_CREDIT;
        *prefetch_gate->distance = prefetch_gate->full_distance;
    }
    if (prefetch_gate->suspicion != slow)
        prefetch_gate->suspicion = slow;
}

bool fdl_prefetch_gate_admits(fdl_prefetch_gate *prefetch_gate, int64_t index)
{
    if (atomic_fetch_sub_explicit(&prefetch_gate->credit, 1, memory_order_relaxed) <= 0)
        *prefetch_gate->distance = 0;
    return !is_drawn(index, PROBE_EVERY);
}
