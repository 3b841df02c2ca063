#include <math.h>

#include "autotune/sharing.h"
#include "support/suite.h"

START_TEST(pipelines_share_what_there_is)
{
    const fdl_resources all = {12, 90}, greedy = {INFINITY, INFINITY};
    fdl_sharing_member sharers[3] = {0};
    for (int i = 0; i < 3; i++)
        fdl_sharing_join(&sharers[i]);
    fdl_sharing_request(&sharers[0], (fdl_resources){2, 80}, all);
    fdl_sharing_request(&sharers[1], greedy, all);
    fdl_resources share = fdl_sharing_request(&sharers[2], greedy, all);
    ck_assert(share.cores == 5 && share.memory == 30);
    fdl_sharing_leave(&sharers[1]);
    share = fdl_sharing_request(&sharers[2], greedy, all);
    ck_assert(share.cores == 10 && share.memory == 45);
    fdl_sharing_set_idle(&sharers[0], 80);
    share = fdl_sharing_request(&sharers[2], greedy, all);
    ck_assert(share.cores == 12 && share.memory == 10);
    fdl_sharing_leave(&sharers[0]);
    share = fdl_sharing_request(&sharers[2], (fdl_resources){0}, all);
    ck_assert(share.cores == 12 && share.memory == 90);
    fdl_sharing_leave(&sharers[2]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pipelines_share_what_there_is);
}
