/* Whatever the settings and the timing, a run equals the inline, unfused run in plain C. */
#include <stdlib.h>

#include "core/base.h"
#include "core/cpu.h"
#include "support/operators.h"
#include "support/storm.h"

static const char *const pipelines[] = {
    "[pictures: {count: 70, varied: true}, shuffle, stall, random_resized_crop: {size: 16},"
    " random_flip, normalize: {mean: [0.4, 0.5, 0.6], std: 0.2}, stall, batch: {size: 8}]",

    "[pictures: {count: 41, varied: true}, random_flip, resize: {size: 30, interpolation: bicubic},"
    " random_flip, center_crop: {size: [33, 20]}, stall, one_hot, batch: {size: 5, drop_last: "
    "true},"
    " cast: {dtype: float16}, stall]",

    "[pictures: {count: 50, varied: true}, stall, random_crop: {size: 26, padding: 4}, shuffle,"
    " random_flip, select: {columns: [index, image]}]",

    "[pictures: {count: 60, on_error: skip}, shuffle, reject: {every: 7}, stall, random_flip,"
    " reject: {every: 5}, batch: {size: 3}, batch: {size: 1}]",

    "[pictures: {count: 60, varied: true, on_error: replace}, shuffle, reject: {every: 3}, stall,"
    " random_resized_crop: {size: 9}, reject: {every: 4}, delay: {wait_us: 1}, batch: {size: 7}]",

    "[pictures: {count: 45, stream: true}, stall, random_crop: {size: 9},"
    " reject: {every: 9, on_error: skip}, batch: {size: 6, drop_last: true}]",

    "[pictures: {count: 90}, shuffle, stall, reject: {every: 89}, batch: {size: 4}]",

    "[range: {count: 5000}, shuffle, cast: {dtype: int32}, batch: {size: 7}]",
};

static transcript reference_run(const fdl_pipeline *pipeline)
{
    setenv("FEEDLINE_CPU", "c", 1);
    const transcript result = run_pipeline(
        pipeline, (fdl_options){.seed = 5, .epochs = 3, .workers = FDL_INLINE, .no_fuse = true});
    unsetenv("FEEDLINE_CPU");
    ck_assert_msg(result.steps > 0, "%s", result.error.message);
    return result;
}

static void assert_same(const transcript *got, const transcript *wanted)
{
    ck_assert_str_eq(got->error.message, wanted->error.message);
    ck_assert_str_eq(got->indices, wanted->indices);
    ck_assert_uint_eq(got->digest, wanted->digest);
}

START_TEST(settings_change_nothing)
{
    static const int workers[] = {FDL_INLINE, 1, 2, 16};
    fdl_pipeline *pipeline = test_pipeline("%s", pipelines[_i]);
    const transcript wanted = reference_run(pipeline);
    for (int setting = 0; setting < 4 * 2 * 2 * 2; setting += SANITIZED ? 3 : 1) {
        setenv("FEEDLINE_CPU", fdl_isa_names[setting / 4 % 3], 1);
        const transcript got = run_pipeline(pipeline, (fdl_options){
                                                          .seed = 5,
                                                          .epochs = 3,
                                                          .workers = workers[setting % 4],
                                                          .connector = setting & 4 ? 1 : 64,
                                                          .no_fuse = setting & 8,
                                                          .memory = setting & 16 ? 1 : 0,
                                                      });
        assert_same(&got, &wanted);
    }
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(changes_in_mid_run_change_nothing)
{
    fdl_pipeline *pipeline = test_pipeline("%s", pipelines[_i / 2]);
    const transcript wanted = reference_run(pipeline);
    fdl_iterator *iterator =
        open_pipeline(pipeline, (fdl_options){.seed = 5, .epochs = 3, .no_fuse = _i % 2});
    fdl_report *report = report_of(iterator);
    const transcript got =
        drain_in_storm(&(storm){iterator, report->operator_count, .thread_count = 1});
    fdl_report_free(report);
    assert_same(&got, &wanted);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(only_the_seed_and_random_operators_change_draws)
{
    const char *plain = "[pictures: {count: 30}, shuffle, random_crop: {size: 8}, random_flip]";
    const char *padded = "[pictures: {count: 30}, delay, shuffle, center_crop: {size: 24}, stall,"
                         " random_crop: {size: 8, workers: 3}, delay: {wait_us: 1}, random_flip]";
    const uint64_t digest = digest_of(test_pipeline("%s", plain), (fdl_options){0});
    ck_assert_uint_eq(digest_of(test_pipeline("%s", padded), (fdl_options){0}), digest);
    ck_assert_uint_ne(digest_of(test_pipeline("%s", plain), (fdl_options){.seed = 1}), digest);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, settings_change_nothing, 0, FDL_LENGTH(pipelines));
    tcase_add_loop_test(tests, changes_in_mid_run_change_nothing, 0, 2 * FDL_LENGTH(pipelines));
    tcase_add_test(tests, only_the_seed_and_random_operators_change_draws);
}
