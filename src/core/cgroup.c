#include "core/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/text.h"

/* The start of a file in a group's folder; empty if there is no such file. */
static fdl_text read_file(const char *folder, const char *name)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fdl_text_read(path);
}

/* Returns 0 if the file is missing or says "max". */
static int64_t read_number(const char *folder, const char *name)
{
    return strtoll(read_file(folder, name).chars, NULL, 10);
}

/* Counts the CPUs in a list such as "0-3,8". */
static int64_t read_cpuset(const char *folder, const char *name)
{
    fdl_text list = read_file(folder, name);
    int64_t count = 0;
    for (char *rest = list.chars; rest;) {
        int first = 0, last = 0;
        const int numbers = sscanf(strsep(&rest, ","), "%5d-%5d", &first, &last);
        count += numbers == 2 ? last - first + 1 : numbers == 1;
    }
    return count;
}

static int64_t quota_in_cpus(int64_t quota, int64_t period)
{
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

/* Lowers `*limit` to `value`. A value of 0 or less means no limit. */
static void tighten(int64_t *limit, int64_t value)
{
    if (value > 0 && value < *limit)
        *limit = value;
}

static void read_version_2(const char *folder, int wanted, fdl_cgroup_limits *limits)
{
    if (wanted & FDL_CGROUP_CPUS) {
        const fdl_text bandwidth = read_file(folder, "cpu.max");
        char *period = NULL;
        const int64_t quota = strtoll(bandwidth.chars, &period, 10);
        tighten(&limits->cpu_quota, quota_in_cpus(quota, strtoll(period, NULL, 10)));
        tighten(&limits->cpuset, read_cpuset(folder, "cpuset.cpus.effective"));
    }
    if (wanted & FDL_CGROUP_MEMORY) {
        tighten(&limits->memory, read_number(folder, "memory.max"));
        tighten(&limits->memory, read_number(folder, "memory.high")); /* throttled above this */
    }
}

/* Version 1 also reports the limit inherited from ancestors, even those that a container cannot
 * see. */
static int64_t read_inherited_memory(const char *folder)
{
    static const char key[] = "hierarchical_memory_limit ";
    const fdl_text statistics = read_file(folder, "memory.stat");
    const char *line = strstr(statistics.chars, key);
    return line ? strtoll(line + strlen(key), NULL, 10) : 0;
}

static void read_version_1(const char *folder, const char *controllers, int wanted,
                           fdl_cgroup_limits *limits)
{
    if (wanted & FDL_CGROUP_CPUS && strstr(controllers, "cpu")) {
        tighten(&limits->cpu_quota, quota_in_cpus(read_number(folder, "cpu.cfs_quota_us"),
                                                  read_number(folder, "cpu.cfs_period_us")));
        tighten(&limits->cpuset, read_cpuset(folder, "cpuset.effective_cpus"));
    }
    if (wanted & FDL_CGROUP_MEMORY && strstr(controllers, "memory")) {
        /* Reading memory.stat is slow, so it is read only until a limit is found. */
        if (limits->memory == INT64_MAX)
            tighten(&limits->memory, read_inherited_memory(folder));
        tighten(&limits->memory, read_number(folder, "memory.limit_in_bytes"));
    }
}

/* Reads the limits of a group and of all its ancestors. In a container the group's folder may not
 * exist, and the limits are then found at the root. */
static void read_hierarchy(const char *root, const char *controllers, const char *group, int wanted,
                           fdl_cgroup_limits *limits)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, strcmp(group, "/") ? group : "");
    const size_t top = strlen(root) + 1 + strlen(controllers);
    for (char *end = strchr(folder, '\0'); end && end >= folder + top; end = strrchr(folder, '/')) {
        *end = '\0';
        if (controllers[0])
            read_version_1(folder, controllers, wanted, limits);
        else
            read_version_2(folder, wanted, limits);
    }
}

fdl_cgroup_limits fdl_cgroup_read(const char *memberships, const char *root, int wanted)
{
    fdl_cgroup_limits limits = {INT64_MAX, INT64_MAX, INT64_MAX};
    FILE *file = fopen(memberships, "re");
    if (!file)
        return limits;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line; /* "number:controllers:group" */
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group)
            read_hierarchy(root, controllers, group, wanted, &limits);
    }
    fclose(file);
    return limits;
}
