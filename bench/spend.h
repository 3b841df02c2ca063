/* What a sample costs in the scenarios of bench/autotune. Peers load it as a shared library. */
#ifndef FDL_BENCH_SPEND_H
#define FDL_BENCH_SPEND_H

/* Sleeps, and then burns CPU time, for so many seconds. */
__attribute__((visibility("default"))) void spend(double wait, double work);

#endif
