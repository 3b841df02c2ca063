/* Which instruction sets the CPU has, and how many CPUs this process may use. */
#ifndef FDL_CORE_CPU_H
#define FDL_CORE_CPU_H

#include <feedline/status.h>

#include "core/cgroup.h"
#include "core/text.h"

typedef enum fdl_isa {
    FDL_ISA_C,
    FDL_ISA_AVX2, /* includes F16C */
    /* F, BW, DQ, VL, VBMI, VBMI2 and VNNI: Ice Lake, Zen 4 and later. Skylake-X and Cascade Lake
     * lack the byte permutes, and count as AVX2. */
    FDL_ISA_AVX512,
} fdl_isa;

/* Indexed by fdl_isa, and terminated by NULL. */
extern const char *const fdl_isa_names[];

/* The best instruction set that this CPU supports. */
fdl_isa fdl_cpu_isa(void);

/* How many CPUs this process may keep busy, if `ranks` ranks share the host. That is an equal share
 * of the CPUs that affinities and cgroup limits allow the ranks together. If this rank is bound to
 * fewer CPUs than that, it is that number. */
int fdl_cpu_share(int ranks);

/* The arithmetic of fdl_cpu_share(), for a rank that may run on `rank_cpus` CPUs and whose launcher
 * may run on `launcher_cpus`. */
int fdl_cpu_divide(int rank_cpus, int launcher_cpus, const fdl_cgroup_limits *limits, int ranks);

/* The CPU's model name in ASCII. Use it as `fdl_cpu_name().chars`. */
fdl_text fdl_cpu_name(void);

#endif
