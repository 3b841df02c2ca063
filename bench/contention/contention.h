/* Measures the parts of a run that more cores cannot share. bench/cores runs this program. */
#ifndef FDL_BENCH_CONTENTION_H
#define FDL_BENCH_CONTENTION_H

#include <stdatomic.h>
#include <stdint.h>

/* Nothing is counted while this is false. */
extern atomic_bool measuring;

/* The total nanoseconds for which the busiest mutex was held. */
int64_t busiest_lock_time(void);

/* The writes to the most written cache line, among those that many threads use. They are seen only
 * in a library that was compiled with -fsanitize=thread. */
int64_t busiest_line_writes(void);

#endif
