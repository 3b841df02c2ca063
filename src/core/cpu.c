#include "core/cpu.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base.h"
#include "core/launcher.h"
#include "core/text.h"

const char *const fdl_isa_names[] = {"c", "avx2", "avx512", NULL};

#define HAS(feature) __builtin_cpu_supports(feature)

fdl_isa fdl_cpu_isa(void)
{
#ifdef __x86_64__
    /* Every CPU with AVX2 also has F16C, MOVBE and POPCNT. So those are not tested. */
    if (HAS("avx2") && HAS("bmi") && HAS("bmi2")) {
        const bool wide = HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") &&
                          HAS("avx512vbmi") && HAS("avx512vbmi2") && HAS("avx512vnni");
        return wide ? FDL_ISA_AVX512 : FDL_ISA_AVX2;
    }
#endif
    return FDL_ISA_C;
}

typedef struct affinity {
    cpu_set_t sets[8]; /* enough for 8,192 CPUs, which is Linux's maximum */
    int count;         /* 0 if the affinity cannot be read */
} affinity;

static affinity affinity_of(pid_t process)
{
    affinity allowed = {0};
    if (sched_getaffinity(process, sizeof allowed.sets, allowed.sets) == 0)
        allowed.count = CPU_COUNT_S(sizeof allowed.sets, allowed.sets);
    return allowed;
}

/* Counts the CPUs that the host's ranks share, from the affinity of their launcher. That affinity
 * reflects a limit on the whole job, but not the binding of an individual rank. */
static int count_shared_cpus(const affinity *own)
{
    const pid_t launcher = fdl_launcher_process();
    affinity shared = affinity_of(launcher);
    const int count = shared.count;
    CPU_AND_S(sizeof shared.sets, shared.sets, shared.sets, own->sets);
    const bool includes_own = CPU_EQUAL_S(sizeof shared.sets, shared.sets, own->sets);
    return includes_own ? count : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int fdl_cpu_divide(int rank_cpus, int launcher_cpus, const fdl_cgroup_limits *limits, int ranks)
{
    const int64_t share =
        FDL_MIN(launcher_cpus, FDL_MIN(limits->cpuset, limits->cpu_quota)) / ranks;
    return (int)FDL_MAX(FDL_MIN(share, rank_cpus), 1);
}

int fdl_cpu_share(int ranks)
{
    const affinity own = affinity_of(0);
    const fdl_cgroup_limits limits = fdl_cgroup_of_process(FDL_CGROUP_CPUS);
    const int shared = ranks > 1 ? count_shared_cpus(&own) : own.count;
    return fdl_cpu_divide(own.count, shared, &limits, ranks);
}

fdl_text fdl_cpu_name(void)
{
    fdl_text name = {"an unnamed CPU"};
    FILE *file = fopen("/proc/cpuinfo", "re");
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        if (sscanf(line, "model name : %200[ -~]", name.chars) == 1)
            break;
    }
    if (file)
        fclose(file);
    return name;
}
