/* Reads the CPU and memory limits that Linux control groups (version 1 or 2) put on a process. */
#ifndef FDL_CORE_CGROUP_H
#define FDL_CORE_CGROUP_H

#include <stdint.h>

/* Each field is the tightest limit among the process's groups and their ancestors, or INT64_MAX if
 * there is no limit. */
typedef struct fdl_cgroup_limits {
    int64_t cpu_quota; /* in CPUs, rounded up */
    int64_t cpuset;    /* the number of CPUs in the set */
    int64_t memory;    /* in bytes */
} fdl_cgroup_limits;

/* Each limit costs a few files for each ancestor, so a caller says which it needs. */
enum {
    FDL_CGROUP_CPUS = 1,
    FDL_CGROUP_MEMORY = 2,
};

/* `memberships` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup. */
fdl_cgroup_limits fdl_cgroup_read(const char *memberships, const char *root, int wanted);

static inline fdl_cgroup_limits fdl_cgroup_of_process(int wanted)
{
    return fdl_cgroup_read("/proc/self/cgroup", "/sys/fs/cgroup", wanted);
}

#endif
