#include "shard/operators/subset.h"
#include "support/suite.h"

START_TEST(a_subset_ranks_and_selects_alike)
{
    for (int round = 0; round < 300; round++) {
        const int64_t total = random_between(1, 400);
        const fdl_subset subset = {(uint64_t)round, random_between(0, total), total, true};
        int64_t members = 0, before = 0;
        for (int64_t position = 0; position < total; position++) {
            const bool member = fdl_subset_rank(&subset, position, &before);
            if (before != members ||
                fdl_subset_select(&subset, member, member ? members : position - members) !=
                    position)
                ck_abort_msg("%ld of %ld, at %ld", subset.members, total, position);
            members += member;
        }
        ck_assert_int_eq(members, subset.members);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_subset_ranks_and_selects_alike);
}
