/* What this process may use of the machine's CPUs. */
#ifndef FDL_CORE_CPU_H
#define FDL_CORE_CPU_H

#include <feedline/status.h>

#include "core/cgroup.h"
#include "core/text.h"

typedef enum fdl_isa {
    FDL_ISA_C,
    FDL_ISA_AVX2, /* with F16C */
    FDL_ISA_AVX512,
} fdl_isa;

/* By fdl_isa, and ending with NULL. */
extern const char *const fdl_isa_names[];

/* The highest instruction set that this CPU runs. */
fdl_isa fdl_cpu_isa(void);

/* How many CPUs one of this host's `ranks` may keep busy, going by affinities and cgroups' quotas:
 * an equal share of the CPUs that the ranks have between them, or its own if it is bound to fewer.
 */
int fdl_cpu_share(int ranks);

/* That share, for a rank that may run on `own` CPUs and whose launcher may run on `shared`. */
int fdl_cpu_divide(int own, int shared, const fdl_cgroup_limits *limits, int ranks);

/* The CPU's model, in ASCII, as `fdl_cpu_name().chars`. */
fdl_text fdl_cpu_name(void);

#endif
