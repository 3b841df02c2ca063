#include "io/prefetch_gate.h"

#include "core/base.h"
#include "core/clock.h"

enum {
    SLOW_NANOSECONDS = 15000, /* plus 0.5 ns for each byte; no disk is this fast */
    TIMED_EVERY = 16,
    PROBE_EVERY = 256,
    FULL_CREDIT = 16 * PROBE_EVERY,

    BYTES_AHEAD = 16 << 20,
    MIN_DISTANCE = 4,
    MAX_DISTANCE = 256,
};

void fdl_prefetch_gate_init(fdl_prefetch_gate *gate, atomic_int *distance, int64_t mean_record_size)
{
    const int64_t records_ahead = BYTES_AHEAD / FDL_MAX(mean_record_size, 1);
    gate->distance = distance;
    gate->full_distance = (int)FDL_CLAMP(records_ahead, MIN_DISTANCE, MAX_DISTANCE);
}

/* Selects about one index in `every`. The index is hashed, so that reading the records at a fixed
 * stride cannot miss all the selected ones. */
static bool is_sampled(int64_t index, uint64_t every)
{
    return (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15) <= UINT64_MAX / every;
}

int64_t fdl_prefetch_gate_before(const fdl_prefetch_gate *gate, int64_t index)
{
    return gate->last_read_slow || is_sampled(index, TIMED_EVERY) ? fdl_now() : 0;
}

/* A single slow read may only mean that the thread was preempted. Prefetching starts after two slow
 * reads in a row. */
void fdl_prefetch_gate_after(fdl_prefetch_gate *gate, int64_t before, size_t size)
{
    if (before == 0)
        return;
    const bool slow = fdl_now() - before > SLOW_NANOSECONDS + (int64_t)size / 2;
    if (slow && (gate->last_read_slow || *gate->distance > 0)) {
        gate->credit = FULL_CREDIT;
        *gate->distance = gate->full_distance;
    }
    if (gate->last_read_slow != slow)
        gate->last_read_slow = slow;
}

bool fdl_prefetch_gate_admits(fdl_prefetch_gate *gate, int64_t index)
{
    if (atomic_fetch_sub_explicit(&gate->credit, 1, memory_order_relaxed) <= 0)
        *gate->distance = 0;
    return !is_sampled(index, PROBE_EVERY);
}
