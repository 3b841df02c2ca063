#include <stdlib.h>

#include "core/launcher.h"
#include "support/suite.h"

START_TEST(a_local_rank_counts_without_a_rank)
{
    unsetenv("RANK");
    setenv("WORLD_SIZE", "4", 1);
    setenv("LOCAL_RANK", "3", 1);
    fdl_ranks ranks;
    ck_assert_int_eq(fdl_launcher_ranks(&ranks, NULL), FDL_ERROR_USAGE);
    ck_assert_int_eq(ranks.local_rank, 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_local_rank_counts_without_a_rank);
}
