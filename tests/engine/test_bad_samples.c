#include "support/history.h"
#include "support/operators.h"

static fdl_status fail_at_seven(void *status, fdl_sample *sample, fdl_error *error)
{
    return fdl_sample_index(sample) == 7 ? fdl_fail(error, *(fdl_status *)status, "seven") : FDL_OK;
}

START_TEST(an_error_comes_at_the_step_where_it_was_due_and_stays)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 1000}]");
    add_map(pipeline, fail_at_seven, &(fdl_status){FDL_ERROR_DATA});
    fdl_pipeline_parse(pipeline, "[batch: {size: 3}]");
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){.workers = 8});
    const transcript first = drain(iterator), again = drain(iterator);
    ck_assert_str_eq(first.indices, "0 1 2|3 4 5|");
    ck_assert_int_eq(first.status, FDL_ERROR_DATA);
    ck_assert_str_eq(first.error.message, "map: sample 7: seven");
    ck_assert_int_eq(again.steps, 0);
    ck_assert_str_eq(again.error.message, first.error.message);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(skipping_shortens_a_batch_and_shifts_nothing)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline(
            "[pictures: {count: 9, on_error: skip}, reject: {every: 2}, reject: {every: 3},"
            " batch: {size: 2}]"),
        (fdl_options){.epochs = 2});
    const transcript result = drain(iterator);
    ck_assert_str_eq(result.indices, "1||5|7||1||5|7||");
    fdl_report *report = report_of(iterator);
    ck_assert_int_eq(report->samples, 6);
    ck_assert_int_eq(report->skipped, 12);
    ck_assert_int_eq(report->bad_sample_count, 6);
    static const int64_t listed[] = {0, 2, 3, 4, 6, 8};
    for (int i = 0; i < 6; i++) {
        ck_assert_int_eq(report->bad_samples[i]->index, listed[i]);
        ck_assert_int_eq(report->bad_samples[i]->times, 2);
        assert_contains(report->bad_samples[i]->message, "rejected");
    }
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(the_rows_that_are_left_stay_together)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline(
            "[pictures: {count: 5}, reject: {every: 2, on_error: skip}, batch: {size: 5}]"),
        (fdl_options){0});
    fdl_iterator *whole =
        open_pipeline(test_pipeline("[pictures: {count: 5}, batch: {size: 5}]"), (fdl_options){0});
    fdl_batch *batch = next_batch(iterator), *all = next_batch(whole);
    const uint8_t(*kept)[24 * 24 * 3] = fdl_batch_column(batch, "image")->data;
    const uint8_t(*images)[24 * 24 * 3] = fdl_batch_column(all, "image")->data;
    const fdl_string *names = fdl_batch_column(batch, "name")->data;
    ck_assert_int_eq(fdl_batch_column(batch, "image")->shape[0], 2);
    ck_assert_mem_eq(kept[0], images[1], sizeof kept[0]);
    ck_assert_mem_eq(kept[1], images[3], sizeof kept[1]);
    ck_assert_str_eq(names[1].data, "picture 3");
    fdl_batch_release(batch);
    fdl_batch_release(all);
    fdl_iterator_close(iterator);
    fdl_iterator_close(whole);
}
END_TEST

START_TEST(replacing_keeps_batches_full_of_good_samples)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline(
            "[pictures: {count: 40}, reject: {every: 2, on_error: replace}, batch: {size: 40}]"),
        (fdl_options){0});
    fdl_batch *batch = next_batch(iterator);
    const int64_t *indices = fdl_batch_column(batch, "index")->data;
    const int64_t *labels = fdl_batch_column(batch, "label")->data;
    ck_assert_int_eq(fdl_batch_size(batch), 40);
    uint64_t stand_ins = 0;
    for (int i = 0; i < 40; i++) {
        ck_assert(i % 2 ? indices[i] == i : indices[i] % 2 == 1);
        ck_assert_int_eq(labels[i], indices[i] % 5);
        stand_ins |= i % 2 ? 0 : UINT64_C(1) << indices[i];
    }
    ck_assert_int_gt(__builtin_popcountll(stand_ins), 8);
    fdl_report *report = report_of(iterator);
    ck_assert(report->replaced >= 20 && report->skipped == 0 && report->bad_sample_count == 20);
    fdl_report_free(report);
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(data_that_is_all_bad_ends_the_run)
{
    expect_failure(test_pipeline("[range: {count: 1, on_error: replace}, reject: {every: 1}]"),
                   FDL_ERROR_DATA, "100 records tried before it");
    fdl_pipeline *pipeline =
        test_pipeline("[range: {count: 9, on_error: skip}, reject: {every: 1}]");
    const transcript result = run_pipeline(pipeline, (fdl_options){.epochs = FDL_ENDLESS});
    assert_contains(result.error.message, "epoch 0 delivered nothing");
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(a_policy_covers_only_bad_data_and_yields_to_an_operators_own)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 9, on_error: skip}]");
    add_map(pipeline, fail_at_seven, &(fdl_status){FDL_ERROR_SYSTEM});
    expect_failure(pipeline, FDL_ERROR_SYSTEM, "seven");
    expect_failure(test_pipeline("[range: {count: 9, on_error: skip}, reject: {every: 2},"
                                 " reject: {every: 3, on_error: fail}]"),
                   FDL_ERROR_DATA, "sample 3: rejected");
}
END_TEST

START_TEST(unequal_shapes_name_both_samples_and_the_fix)
{
    expect_failure(test_pipeline("[pictures: {count: 9, varied: true}, batch: {size: 4}]"),
                   FDL_ERROR_USAGE,
                   "column 'image' is uint8 [24, 24, 3] in sample 0, but uint8 [25, 31, 3] in "
                   "sample 1; give them one shape");
}
END_TEST

START_TEST(the_failure_of_a_whole_input_arrives_though_its_batch_never_fills)
{
    static const char *const joins[] = {"mix: {count: 900, inputs: ", "concat: {inputs: "};
    expect_failure(
        test_pipeline("[%s[[records: {shards: 5}, thin: {every: 1}, repeat: {count: 2}],"
                      " [records: {shards: 5}]]}, repeat: {count: 3}, pad_batch: {size: 5000}]",
                      joins[_i]),
        FDL_ERROR_DATA, "had no samples");
}
END_TEST

START_TEST(a_replacement_can_be_filtered_out)
{
    const history *run =
        run_text((fdl_options){.epochs = 9, .no_fuse = _i},
                 "[range: {count: 12}, reject: {every: 2, on_error: replace}, thin: {every: 3}]");
    for (int64_t i = 0; i < run->sample_count; i++)
        ck_assert(run->samples[i].id % 2 != 0 && run->samples[i].id % 3 != 0);
    forget_histories();
}
END_TEST

/* With a stage for each operator, a stand-in's columns are written where they had no value. */
START_TEST(a_stand_in_from_another_input_comes_whole)
{
#define INPUT "[records: {shards: 26}, one_hot: {classes: 3, column: id, on_error: replace}]"
    const char *yaml = "[mix: {inputs: [" INPUT ", " INPUT "]}, pad_batch: {size: 5}]";
    const history *fused = run_text((fdl_options){.epochs = 9, .workers = FDL_INLINE}, "%s", yaml);
    const fdl_options apart = {.epochs = 9, .workers = _i ? 2 : FDL_INLINE, .no_fuse = true};
    assert_same_steps(run_text(apart, "%s", yaml), fused, 0, "apart");
    forget_histories();
}
END_TEST

START_TEST(an_empty_epoch_is_judged_alike_however_far_the_stages_are_ahead)
{
    fdl_pipeline *pipeline = test_pipeline(
        "[range: {count: 4}, one_hot: {column: index, classes: 4},"
        " pack_sequences: {columns: index, length: 3, on_error: skip}, pad_batch: {size: 4}]");
    const transcript result =
        run_pipeline(pipeline, (fdl_options){.epochs = 2, .workers = _i ? 2 : FDL_INLINE});
    ck_assert_int_eq(result.status, FDL_ERROR_DATA);
    assert_contains(result.error.message, "epoch 0 delivered nothing");
    fdl_pipeline_free(pipeline);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_replacement_can_be_filtered_out, 0, 2);
    tcase_add_loop_test(tests, a_stand_in_from_another_input_comes_whole, 0, 2);
    tcase_add_loop_test(tests, an_empty_epoch_is_judged_alike_however_far_the_stages_are_ahead, 0,
                        2);
    tcase_add_loop_test(tests, the_failure_of_a_whole_input_arrives_though_its_batch_never_fills, 0,
                        2);
    tcase_add_test(tests, an_error_comes_at_the_step_where_it_was_due_and_stays);
    tcase_add_test(tests, skipping_shortens_a_batch_and_shifts_nothing);
    tcase_add_test(tests, the_rows_that_are_left_stay_together);
    tcase_add_test(tests, replacing_keeps_batches_full_of_good_samples);
    tcase_add_test(tests, data_that_is_all_bad_ends_the_run);
    tcase_add_test(tests, a_policy_covers_only_bad_data_and_yields_to_an_operators_own);
    tcase_add_test(tests, unequal_shapes_name_both_samples_and_the_fix);
}
