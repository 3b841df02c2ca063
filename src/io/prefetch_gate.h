/* When to ask the kernel for the coming records: for as long as reads would wait for the disk.
 *
 * Announcing a record that is in the page cache costs as much as reading it, so it starts only when
 * reads are slow. A few records then go unannounced, as probes, and it stops once none has been
 * slow for a while. Time is the evidence, since every file system gives that. */
#ifndef FDL_IO_PREFETCH_GATE_H
#define FDL_IO_PREFETCH_GATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It starts zeroed. Any thread may use it. */
typedef struct fdl_prefetch_gate {
    atomic_int *distance; /* the operator's: 0, or `full_distance` */
    int full_distance;
    atomic_int credit;     /* announcements left before it stops */
    atomic_bool suspicion; /* the last timed read was slow */
} fdl_prefetch_gate;

void fdl_prefetch_gate_init(fdl_prefetch_gate *prefetch_gate, atomic_int *distance,
                            int64_t mean_record_size);

/* Call these around the reading of a record. The first gives 0 if this one is not timed. */
int64_t fdl_prefetch_gate_before(const fdl_prefetch_gate *prefetch_gate, int64_t index);
void fdl_prefetch_gate_after(fdl_prefetch_gate *prefetch_gate, int64_t before, size_t size);

/* Call it for each of the engine's hints: whether to announce that record. */
bool fdl_prefetch_gate_admits(fdl_prefetch_gate *prefetch_gate, int64_t index);

#endif
