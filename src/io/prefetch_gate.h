/* Decides when to ask the kernel to prefetch records: only while reads would wait for the disk.
 *
 * Prefetching a record that is already in the page cache costs as much as reading it. So
 * prefetching starts only when reads are slow. A few records are then left unprefetched, as probes.
 * Prefetching stops when no read has been slow for a while. The gate goes by read times because
 * those are available on every file system. */
#ifndef FDL_IO_PREFETCH_GATE_H
#define FDL_IO_PREFETCH_GATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Must be zero-initialised. Any thread may use it. */
typedef struct fdl_prefetch_gate {
    atomic_int *distance; /* the operator's prefetch distance: 0 or `full_distance` */
    int full_distance;
    atomic_int credit;          /* how many more prefetches until the gate closes */
    atomic_bool last_read_slow; /* refers to the last read that was timed */
} fdl_prefetch_gate;

void fdl_prefetch_gate_init(fdl_prefetch_gate *gate, atomic_int *distance,
                            int64_t mean_record_size);

/* Call these before and after reading a record. The first returns the start time, or 0 if this read
 * is not timed. */
int64_t fdl_prefetch_gate_before(const fdl_prefetch_gate *gate, int64_t index);
void fdl_prefetch_gate_after(fdl_prefetch_gate *gate, int64_t before, size_t size);

/* Call this each time the engine asks for a prefetch. Returns whether to prefetch that record. */
bool fdl_prefetch_gate_admits(fdl_prefetch_gate *gate, int64_t index);

#endif
