#include <sched.h>

#include "core/cpu.h"
#include "core/memory.h"
#include "support/files.h"
#include "support/run.h"

#define NONE INT64_MAX

static fdl_cgroup_limits limits_with(const char *memberships)
{
    put_file("memberships", memberships);
    return fdl_cgroup_read("memberships", "cgroup", FDL_CGROUP_CPUS | FDL_CGROUP_MEMORY);
}

static int64_t quota_with(const char *memberships)
{
    put_file("memberships", memberships);
    return fdl_cgroup_read("memberships", "cgroup", FDL_CGROUP_CPUS).cpu_quota;
}

START_TEST(the_tightest_unified_quota_up_the_tree_counts)
{
    enter_scratch_folder();
    put_file("cgroup/cpu.max", "max 100000\n");
    put_file("cgroup/pod/cpu.max", "150000 100000\n");
    put_file("cgroup/pod/job/cpu.max", "6400000 100000\n");
    put_file("cgroup/free/cpu.max", "max 100000\n");
    ck_assert_int_eq(quota_with("0::/pod/job\n"), 2);
    ck_assert_int_eq(quota_with("0::/free\n"), NONE);
    ck_assert_int_eq(quota_with("nonsense\n\n"), NONE);
    ck_assert_int_eq(fdl_cgroup_read("missing", "cgroup", FDL_CGROUP_CPUS).cpu_quota, NONE);

    put_file("cgroup/cpu.max", "300000 100000\n"); /* a container sees its group as the root */
    ck_assert_int_eq(quota_with("0::/\n"), 3);
    ck_assert_int_eq(quota_with("0::/known/only/to/the/host\n"), 3);
}
END_TEST

START_TEST(a_first_version_quota_counts)
{
    enter_scratch_folder();
    put_file("cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put_file("cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put_file("cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n");
    put_file("cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
    ck_assert_int_eq(quota_with("4:memory:/other\n3:cpu,cpuacct:/job\n0::/\n"), 2);
    ck_assert_int_eq(quota_with("4:memory:/job\n3:cpu,cpuacct:/\n"), NONE);
}
END_TEST

START_TEST(the_tightest_memory_limit_up_the_tree_counts)
{
    enter_scratch_folder();
    put_file("cgroup/job/memory.max", "8589934592\n");
    put_file("cgroup/job/step/memory.max", "max\n");
    put_file("cgroup/job/step/task/memory.max", "17179869184\n");
    put_file("cgroup/job/throttled/memory.high", "1000\n");
    ck_assert_int_eq(limits_with("0::/job/step/task\n").memory, INT64_C(8) << 30);
    ck_assert_int_eq(limits_with("0::/job/throttled\n").memory, 1000);
    ck_assert_int_eq(limits_with("0::/\n").memory, NONE);

    put_file("cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put_file("cgroup/memory/job/memory.limit_in_bytes", "4096\n");
    put_file("cgroup/memory/job/step/memory.limit_in_bytes", "8192\n");
    ck_assert_int_eq(limits_with("4:memory:/job/step\n3:cpu:/\n0::/\n").memory, 4096);

    /* A container whose limit is on a group that it cannot see. */
    put_file("cgroup/memory/memory.stat", "cache 5\nhierarchical_memory_limit 65536\nrss 1\n");
    ck_assert_int_eq(limits_with("4:memory:/task/container\n").memory, 65536);
}
END_TEST

START_TEST(the_default_budget_fits_the_memory)
{
    ck_assert_uint_eq(fdl_memory_default_budget((size_t)500 << 30), 1 << 30);
    ck_assert_uint_eq(fdl_memory_default_budget((size_t)8 << 30), 1 << 30);
    ck_assert_uint_eq(fdl_memory_default_budget(700 << 20), 64 << 20);
    ck_assert_uint_eq(fdl_memory_default_budget(0), 1 << 20);
}
END_TEST

START_TEST(a_cpuset_is_counted)
{
    enter_scratch_folder();
    put_file("cgroup/cpuset.cpus.effective", "0-63\n");
    put_file("cgroup/job/cpuset.cpus.effective", "0-3,8,32-34\n");
    put_file("cgroup/cpuset/job/cpuset.effective_cpus", "5\n");
    ck_assert_int_eq(limits_with("0::/job/step\n").cpuset, 8);
    ck_assert_int_eq(limits_with("3:cpuset:/job\n").cpuset, 1);
}
END_TEST

START_TEST(a_limit_on_the_job_is_shared_and_a_ranks_own_binding_is_not)
{
    const fdl_cgroup_limits none = {NONE, NONE}, cpuset = {NONE, 16}, quota = {8, NONE};
    /* Four ranks on a host of 64 CPUs. */
    ck_assert_int_eq(fdl_cpu_divide(64, 64, &none, 4), 16);
    ck_assert_int_eq(fdl_cpu_divide(16, 64, &none, 4), 16);  /* each is bound to its own */
    ck_assert_int_eq(fdl_cpu_divide(32, 64, &none, 4), 16);  /* two are bound to each socket */
    ck_assert_int_eq(fdl_cpu_divide(16, 16, &none, 4), 4);   /* taskset on the launcher */
    ck_assert_int_eq(fdl_cpu_divide(16, 64, &cpuset, 4), 4); /* the launcher is outside the group */
    ck_assert_int_eq(fdl_cpu_divide(4, 16, &cpuset, 4), 4);
    ck_assert_int_eq(fdl_cpu_divide(16, 64, &quota, 4), 2);
    ck_assert_int_eq(fdl_cpu_divide(2, 2, &none, 4), 1);
}
END_TEST

START_TEST(one_allowed_cpu_gives_one_worker)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(sched_getcpu(), &only);
    ck_assert_int_eq(sched_setaffinity(0, sizeof only, &only), 0);
    fdl_iterator *iterator = open_pipeline(pipeline_of("[range: {count: 9}]"), (fdl_options){0});
    fdl_report *report = report_of(iterator);
    ck_assert_int_eq(report->stages[0]->workers, 1);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_tightest_unified_quota_up_the_tree_counts);
    tcase_add_test(tests, a_first_version_quota_counts);
    tcase_add_test(tests, the_tightest_memory_limit_up_the_tree_counts);
    tcase_add_test(tests, the_default_budget_fits_the_memory);
    tcase_add_test(tests, a_cpuset_is_counted);
    tcase_add_test(tests, a_limit_on_the_job_is_shared_and_a_ranks_own_binding_is_not);
    tcase_add_test(tests, one_allowed_cpu_gives_one_worker);
}
