#include <limits.h>
#include <sched.h>

#include "core/cpu.h"
#include "support/files.h"
#include "support/run.h"

static int quota_with(const char *memberships)
{
    put_file("memberships", memberships);
    return fdl_cpu_quota("memberships", "cgroup");
}

START_TEST(the_tightest_unified_quota_up_the_tree_counts)
{
    enter_scratch_folder();
    put_file("cgroup/cpu.max", "max 100000\n");
    put_file("cgroup/pod/cpu.max", "150000 100000\n");
    put_file("cgroup/pod/job/cpu.max", "6400000 100000\n");
    put_file("cgroup/free/cpu.max", "max 100000\n");
    ck_assert_int_eq(quota_with("0::/pod/job\n"), 2);
    ck_assert_int_eq(quota_with("0::/free\n"), INT_MAX);
    ck_assert_int_eq(quota_with("nonsense\n\n"), INT_MAX);
    ck_assert_int_eq(fdl_cpu_quota("missing", "cgroup"), INT_MAX);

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
    ck_assert_int_eq(quota_with("4:memory:/job\n3:cpu,cpuacct:/\n"), INT_MAX);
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
    tcase_add_test(tests, one_allowed_cpu_gives_one_worker);
}
