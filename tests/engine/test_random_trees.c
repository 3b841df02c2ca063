/* The oracle is the same tree run inline and unfused, from start to end. */
#include "core/base.h"
#include "support/generate.h"
#include "support/history.h"
#include "support/operators.h"

enum {
    MAX_STEPS = 24,
};

/* False if the tree is refused, or delivers nothing to compare. */
static bool check_tree(const char *tree, int world)
{
    fdl_pipeline *pipeline = test_pipeline("[%s]", tree);
    fdl_options options = {.seed = (uint64_t)random_between(0, 99), .epochs = 2, .world = world};
    const history *first = NULL;
    int64_t delivered[MAX_STEPS] = {0};
    for (; options.rank < world; options.rank++) {
        options.workers = FDL_INLINE;
        options.no_fuse = true;
        const history *wanted = history_of(pipeline, options, MAX_STEPS);
        first = first ? first : wanted;
        if (!first->first_state) {
            ck_assert_msg(!wanted->first_state && wanted->status == FDL_ERROR_USAGE, "%s", tree);
            continue;
        }
        if (first->status != FDL_ERROR_DATA && wanted->status != FDL_ERROR_DATA)
            ck_assert_msg(wanted->step_count == first->step_count, "%s: unequal steps", tree);

        for (int64_t i = 0; i < FDL_MIN(wanted->step_count, first->step_count); i++) {
            delivered[i] += wanted->steps[i].size;
            if (wanted->steps[i].combined != first->steps[i].combined)
                ck_abort_msg("%s: the ranks disagree about step %ld", tree, i);
            const int64_t combined = wanted->steps[i].combined;
            if (options.rank == world - 1 && combined != FDL_VARIES && !strstr(tree, "reject") &&
                !strstr(tree, "fan: {every") && wanted->status != FDL_ERROR_DATA)
                ck_assert_msg(combined == delivered[i], "%s: step %ld is miscounted", tree, i);
        }

        options.workers = (int)random_between(1, 5);
        options.connector = (int)random_between(1, 3);
        options.memory = random_between(0, 1) ? 1 : 0;
        options.no_fuse = random_between(0, 1);
        assert_same_steps(history_of(pipeline, options, MAX_STEPS), wanted, 0, tree);
        assert_resumes(pipeline, options, MAX_STEPS, tree);
    }
    const bool accepted = first && first->step_count > 0;
    fdl_pipeline_free(pipeline);
    forget_histories();
    return accepted;
}

START_TEST(any_tree_gives_the_same_steps_however_it_is_run_or_resumed)
{
    const long count = number_from("RANDOM_TREES", SANITIZED ? 4 : 20);
    for (long accepted = 0, tried = 0; accepted < count; tried++) {
        ck_assert_msg(tried < 100 + 20 * count, "nearly every tree is refused");
        accepted += check_tree(random_tree().chars, 1 + _i);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_tree_gives_the_same_steps_however_it_is_run_or_resumed, 0, 3);
}
