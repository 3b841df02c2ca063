#include "core/cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/text.h"

const char *const fdl_isa_names[] = {"c", "avx2", "avx512", NULL};

fdl_isa fdl_cpu_isa(void)
{
#ifdef __x86_64__
    /* Every CPU with AVX2 has F16C and MOVBE, which not every compiler can ask about. */
    if (__builtin_cpu_supports("avx512bw"))
        return FDL_ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("bmi2"))
        return FDL_ISA_AVX2;
#endif
    return FDL_ISA_C;
}

/* Reads up to two numbers from a group's file; what is not there, or is "max", stays as it was. */
static void read_numbers(const char *folder, const char *name, long *first, long *second)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fscanf(file, "%ld %ld", first, second) < 1)
        *first = -1;
    fclose(file);
}

static int group_quota(const char *folder, bool unified)
{
    long quota = -1, period = 0, unused = 0;
    if (unified) {
        read_numbers(folder, "cpu.max", &quota, &period);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &quota, &unused);
        read_numbers(folder, "cpu.cfs_period_us", &period, &unused);
    }
    return quota > 0 && period > 0 ? (int)FDL_MIN(FDL_DIVIDE_UP(quota, period), INT_MAX) : INT_MAX;
}

/* In a container the group's path may not exist, and its quota is then found at the root. */
static int hierarchy_quota(const char *root, const char *controllers, const char *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group);
    const size_t top = strlen(root) + 1 + strlen(controllers);
    int tightest = INT_MAX;
    for (char *end = strchr(folder, '\0'); end && end >= folder + top; end = strrchr(folder, '/')) {
        *end = '\0';
        const int quota = group_quota(folder, controllers[0] == '\0');
        tightest = FDL_MIN(tightest, quota);
    }
    return tightest;
}

int fdl_cpu_quota(const char *memberships, const char *root)
{
    FILE *file = fopen(memberships, "re");
    if (!file)
        return INT_MAX;
    int tightest = INT_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line; /* "number:controllers:group" */
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group || (controllers[0] && !strstr(controllers, "cpu")))
            continue;
        const int quota = hierarchy_quota(root, controllers, group);
        tightest = FDL_MIN(tightest, quota);
    }
    fclose(file);
    return tightest;
}

static int own_quota(void)
{
    return fdl_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

int fdl_cpu_count(void)
{
    cpu_set_t allowed[8]; /* room for 8,192 CPUs, the most that Linux takes */
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return 1;
    const int affinity = CPU_COUNT_S(sizeof allowed, allowed);
    const int quota = own_quota();
    return FDL_MIN(affinity, quota);
}

int fdl_cpu_share(int ranks)
{
    /* A launcher that binds each rank to its own CPUs has divided them already. An affinity of more
     * than the host's fair share cannot be such a one. */
    const int count = fdl_cpu_count(), fair = (int)(sysconf(_SC_NPROCESSORS_ONLN) / ranks);
    const bool bound = count <= fair && count < own_quota();
    return bound ? count : FDL_MAX(count / ranks, 1);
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
