/* What this process may use of the machine's CPUs. */
#ifndef FDL_CORE_CPU_H
#define FDL_CORE_CPU_H

#include <feedline/status.h>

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

/* How many CPUs the process may keep busy, going by its affinity and its cgroups' quotas. */
int fdl_cpu_count(void);

/* The same for one of several ranks on this host. */
int fdl_cpu_share(int ranks);

/* The tightest quota, in CPUs rounded up, on the groups in `memberships` (as in /proc/self/cgroup)
 * and their ancestors under `root`; INT_MAX if there is none. */
int fdl_cpu_quota(const char *memberships, const char *root);

/* The CPU's model, in ASCII, as `fdl_cpu_name().chars`. */
fdl_text fdl_cpu_name(void);

#endif
