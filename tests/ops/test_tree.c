/* The tree operators. A test with `_i` runs with random access, and again on streams. */
#include <math.h>

#include "core/base.h"
#include "support/history.h"
#include "support/operators.h"
#include "support/sources.h"

#define SOURCE(count, first) "records: {shards: " #count ", first: " #first ", stream: %1$s}"
#define STREAMS (_i ? "true" : "false")

static const fdl_options once, twice = {.epochs = 2};

#define ASSERT_ORDER(yaml, order) \
    ck_assert_str_eq(spell(run_text(twice, "[" yaml "]", STREAMS)), order)

START_TEST(take_skip_and_repeat_go_by_position)
{
    ASSERT_ORDER(SOURCE(5, 0) ", take: {count: 2}", "0|1|/0|1|");
    ASSERT_ORDER(SOURCE(2, 0) ", take: {count: 9}", "0|1|/0|1|");
    ASSERT_ORDER(SOURCE(5, 0) ", skip: {count: 3}", "3|4|/3|4|");
    ASSERT_ORDER(SOURCE(3, 0) ", repeat: {count: 2}, pad_batch: {size: 4}",
                 "0 1 2 0|1 2|/0 1 2 0|1 2|");
    ASSERT_ORDER(SOURCE(3, 0) ", pad_batch: {size: 2}, repeat: {count: 2}",
                 "0 1|2|0 1|2|/0 1|2|0 1|2|");
    ASSERT_ORDER(SOURCE(3, 0) ", repeat, take: {count: 4}", "0|1|2|0|/1|2|0|1|");
    ASSERT_ORDER(SOURCE(7, 0) ", thin: {every: 3}, pad_batch: {size: 3}", "1 2 4|5|/1 2 4|5|");
    ASSERT_ORDER(SOURCE(7, 0) ", thin: {every: 3}, pad_batch: {size: 3, drop_last: true}",
                 "1 2 4|/1 2 4|");
    ASSERT_ORDER(SOURCE(9, 0) ", take: {count: 1}, skip: {count: 0}, reject: {every: 5, on_error: "
                              "skip}, pad_batch: {size: 2}",
                 "|/|");
    forget_histories();
}
END_TEST

START_TEST(an_error_past_the_end_of_a_take_is_never_due)
{
    ASSERT_ORDER(SOURCE(9, 0) ", thin: {every: 2}, reject: {every: 5}, take: {count: 2}",
                 "1|3|/1|3|");
    forget_histories();
}
END_TEST

START_TEST(a_take_does_not_wait_for_the_rest_of_a_pass)
{
#define HUGE_BATCHES "range: {count: 1e15}, batch: {size: 2}"
    ck_assert_str_eq(
        spell(run_text(twice, "[" HUGE_BATCHES ", repeat: {count: 3}, take: {count: 1}]")),
        "0 1|/0 1|");
    ck_assert_str_eq(spell(run_text(twice, "[concat: {inputs: [[" HUGE_BATCHES "], [" HUGE_BATCHES
                                           "]]}, take: {count: 1}]")),
                     "0 1|/0 1|");
    forget_histories();
}
END_TEST

START_TEST(an_endless_input_that_gives_nothing_is_an_error)
{
    expect_failure(
        test_pipeline("[" SOURCE(3, 0) ", repeat, reject: {every: 1, on_error: skip}, bucket: "
                                       "{column: words, boundaries: 4, size: 2}]",
                      STREAMS),
        FDL_ERROR_DATA, "samples were all skipped");
    expect_failure(test_pipeline("[range: {count: 3}, repeat, thin: {every: 1}]"), FDL_ERROR_DATA,
                   "samples were all filtered out");
    for (int first = 0; first < 2; first++) {
        fdl_pipeline *mixed = test_pipeline(
            "[mix: {weights: [%d, %d], inputs: [&a [pictures: {count: 3, stream: true}], *a]}, "
            "reject: {every: 1, on_error: skip}]",
            first, !first);
        expect_failure(mixed, FDL_ERROR_DATA, "samples were all skipped");
    }
}
END_TEST

START_TEST(positions_beyond_any_count_are_an_error)
{
    static const char *const far[] = {
        "range: {count: 9}, shuffle, repeat, take: {count: 4000000000000000000}, take: {count: 1}",
        "range: {count: 9}, shuffle, repeat: {count: 1e9}, take: {count: 1}, repeat: {count: 1e9}, "
        "take: {count: 1}",
        "range: {count: 9}, repeat, skip: {count: 2000000000000000000}, skip: {count: "
        "2000000000000000000}, skip: {count: 2000000000000000000}",
        "mix: {count: 4000000000000000000, inputs: [[range: {count: 9}], [range: {count: 9}]]}, "
        "take: {count: 1}",
        "range: {count: 4000000000000000000}, sample: {fraction: 3, replacement: true}",
    };
    for (size_t i = 0; i < FDL_LENGTH(far); i++) {
        fdl_pipeline *pipeline = pipeline_of("[%s]", far[i]);
        const transcript result = run_pipeline(pipeline, (fdl_options){.epochs = 9});
        assert_contains(result.error.message, "2^62");
        fdl_pipeline_free(pipeline);
    }
}
END_TEST

START_TEST(joins_keep_their_inputs_orders)
{
    ASSERT_ORDER(
        "concat: {inputs: [[" SOURCE(2, 10) "], [" SOURCE(1, 20) "], [" SOURCE(2, 30) "]]}",
        "10|11|20|30|31|/10|11|20|30|31|");
    ASSERT_ORDER("zip: {inputs: [[range: {count: 3}], [" SOURCE(2, 20) ", repeat]]}",
                 "20|21|20|/21|20|21|");
    forget_histories();
}
END_TEST

START_TEST(a_shuffled_zip_keeps_its_pairs)
{
    const char *yaml = "[zip: {inputs: [[records: {shards: 50}], [range: {count: 50}, rename: "
                       "{column: index, to: source}]]}, shuffle, partition, pad_batch: {size: 8}]";
    const history *run = run_text((fdl_options){.rank = 1, .world = 2}, "%s", yaml);
    int64_t moved = 0;
    for (int64_t i = 0; i < 25; i++) {
        ck_assert_int_eq(run->samples[i].id, run->samples[i].source);
        moved += run->samples[i].id != 2 * i + 1;
    }
    ck_assert_int_gt(moved, 20);
    forget_histories();
}
END_TEST

START_TEST(a_shuffled_concat_has_each_record_once_with_its_own_transforms)
{
    const history *run =
        run_text(once, "[concat: {inputs: [[records: {shards: 30}, reject: {every: 30, on_error: "
                       "skip}], [records: {shards: 20, first: 30}]]}, shuffle]");
    int times[50] = {0}, changes = 0;
    for (int64_t i = 0; i < run->sample_count; i++) {
        times[run->samples[i].id]++;
        changes += i > 0 && (run->samples[i].id < 30) != (run->samples[i - 1].id < 30);
    }
    for (int id = 0; id < 50; id++)
        ck_assert_int_eq(times[id], id > 0);
    ck_assert_int_gt(changes, 10);
    forget_histories();
}
END_TEST

START_TEST(a_mix_meets_its_weights_and_cycles_each_input)
{
    const history *run =
        run_text(twice,
                 "[mix: {weights: [3, 1, 0], count: 1000, inputs: [[" SOURCE(
                     70, 0) "], [records: {shards: 10}, shuffle], [" SOURCE(5, 0) "]]}]",
                 STREAMS);
    int64_t given[3] = {0}, times[10] = {0}, in_order = 0;
    for (const seen *sample = run->samples; sample < run->samples + 2000; sample++) {
        const int64_t turn = given[sample->source]++;
        ck_assert(sample->source == 0 ? sample->id == turn % 70 : times[sample->id]++ == turn / 10);
        in_order += sample->source == 1 && sample->id == turn % 10;
    }
    ck_assert_double_eq_tol((double)given[1], 500, 10);
    ck_assert(given[2] == 0 && in_order < 100);
    forget_histories();
}
END_TEST

START_TEST(copies_of_a_record_get_their_own_draws)
{
    const char *const repeating[] = {"repeat: {count: 9}", "sample: {count: 9, replacement: true}",
                                     "category: {per_class: 9}"};
    const history *run = run_text(twice, "[records: {shards: 1}, %s, draw]", repeating[_i]);
    for (int64_t i = 0; i < 18L * 18; i++)
        ck_assert(i / 18 == i % 18 || run->samples[i / 18].draw != run->samples[i % 18].draw);
    forget_histories();
}
END_TEST

START_TEST(a_shuffle_buffer_moves_samples_no_further_forward_than_its_size)
{
    const history *run =
        run_text(twice, "[" SOURCE(1000, 0) ", shuffle_buffer: {size: 50}]", STREAMS);
    int times[1000] = {0};
    double distance = 0, repeated = 0;
    for (int64_t i = 0; i < 2000; i++) {
        const int64_t id = run->samples[i].id;
        ck_assert(times[id]++ == i / 1000 && id < i % 1000 + 50);
        distance += fabs((double)(id - i % 1000)) / 2000;
        repeated += id == run->samples[(i + 1000) % 2000].id;
    }
    ck_assert(distance > 15 && repeated < 100);
    forget_histories();
}
END_TEST

/* Returns the padded length. */
static int64_t check_padding(const fdl_batch *batch, int64_t multiple)
{
    const fdl_tensor *words = fdl_batch_column(batch, "words");
    const int64_t *ids = fdl_batch_column(batch, "id")->data,
                  *lengths = fdl_batch_column(batch, "words_length")->data;
    int64_t longest = 0;
    for (int64_t row = 0; row < words->shape[0]; row++) {
        ck_assert_int_eq(lengths[row], word_count_of(ids[row]));
        longest = FDL_MAX(longest, lengths[row]);
        for (int64_t i = 0; i < words->shape[1]; i++)
            ck_assert(((int32_t *)words->data)[row * words->shape[1] + i] ==
                      (i < lengths[row] ? ids[row] + 1 : -1));
    }
    ck_assert_int_eq(words->shape[1], FDL_ROUND_UP(longest, multiple));
    return words->shape[1];
}

START_TEST(pad_batch_pads_to_the_longest)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline("[" SOURCE(20, 0) ", pad_batch: {size: 2, value: -1, multiple: 4}]", STREAMS),
        once);
    for (int i = 0; i < 10; i++) {
        fdl_batch *batch = next_batch(iterator);
        check_padding(batch, 4);
        fdl_batch_release(batch);
    }
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(buckets_keep_to_their_lengths_and_budgets)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline("[" SOURCE(200, 0) ", bucket: {column: words, boundaries: [4, 8], size: [5, "
                                         "9, 9], tokens: 40, value: -1}]",
                      STREAMS),
        once);
    int times[200] = {0};
    fdl_batch *batch = NULL;
    int64_t steps = 0;
    for (; fdl_iterator_next(iterator, &batch, NULL) == FDL_OK; fdl_batch_release(batch), steps++) {
        const int64_t padded = check_padding(batch, 1), size = fdl_batch_size(batch);
        ck_assert(padded * size <= 40 && (padded > 4 || size <= 5));
        for (int64_t row = 0; row < size; row++) {
            const int64_t id = ((int64_t *)fdl_batch_column(batch, "id")->data)[row];
            ck_assert_int_eq(FDL_MIN((word_count_of(id) - 1) / 4, 2), FDL_MIN((padded - 1) / 4, 2));
            times[id]++;
        }
    }
    for (int id = 0; id < 200; id++)
        ck_assert_int_eq(times[id], 1);
    ck_assert_int_lt(steps, 56); /* the three buckets fill with 5, 5 and 3 */
    fdl_iterator_close(iterator);
}
END_TEST

#define JOIN(name, first, second) "[" name ": {inputs: [[" first "], [" second "]]}]"
#define THREE "records: {shards: 3}"

static const char *const refusals[][2] = {
    {JOIN("zip", THREE, "range: {count: 4}"), "input 0 has 3 in a pass, but another has 4"},
    {JOIN("zip", "records: {shards: 3, stream: true}", "range: {count: 4}"),
     "input 0 ended after 3, but input 1 goes on"},
    {JOIN("zip", THREE, THREE), "two inputs have a column 'id'"},
    {JOIN("concat", THREE, "range: {count: 4}"), "input 1 has no column 'id'"},
    {JOIN("concat", THREE, THREE ", cast: {column: id, dtype: int32}"), "int32 in input 1"},
    {JOIN("concat", THREE ", repeat", THREE), "input 0 is endless"},
    {JOIN("mix", THREE ", partition", THREE), "partition must be in all inputs"},
    {"[mix: {weights: 1, inputs: [[" THREE "], [" THREE "]]}]", "2 inputs, but 1 weights"},
    {"[" THREE ", rename: {column: id, to: label}]", "label"},
    {"[" THREE ", pad_batch: {size: 2, value: 0.5}]", "cannot be padded with 0.5"},
    {"[" THREE ", skip: {count: 3}]", "it leaves no samples"},
};

START_TEST(a_tree_that_makes_no_sense_is_refused)
{
    expect_failure(test_pipeline("%s", refusals[_i][0]), FDL_ERROR_USAGE, refusals[_i][1]);
}
END_TEST

static const char *const uneven[][2] = {
    {"", "add partition to the pipeline, or pass a world of 1"},
    {", partition", "remainder: pad"},
    {", partition, pad_batch: {size: 1}", "remainder: pad"},
    {", partition, thin: {every: 2}, pad_batch: {size: 2}", "add an endless repeat"},
    {", partition, bucket: {column: words, boundaries: 4, size: 2}", "add an endless repeat"},
    {", partition: {remainder: pad}, reject: {every: 2, on_error: skip}", "would take fewer steps"},
};

START_TEST(ranks_whose_steps_could_differ_are_refused)
{
    fdl_pipeline *pipeline = test_pipeline("[records: {shards: 9}%s]", uneven[_i][0]);
    for (int rank = 0; rank < 4; rank++) {
        const transcript result = run_pipeline(pipeline, (fdl_options){.rank = rank, .world = 4});
        assert_contains(result.error.message, uneven[_i][1]);
        ck_assert(result.status == FDL_ERROR_USAGE && result.steps == 0);
    }
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(ranks_that_filter_are_even_after_an_endless_repeat)
{
    for (int rank = 0; rank < 2; rank++) {
        const history *run = run_text(
            (fdl_options){.rank = rank, .world = 2},
            "[" SOURCE(
                9,
                0) ", partition, thin: {every: 4}, repeat, pad_batch: {size: 3}, take: {count: 2}]",
            STREAMS);
        ck_assert_str_eq(spell(run), rank ? "1 3 5|7 1 3|" : "2 6 2|6 2 6|");
    }
    forget_histories();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, take_skip_and_repeat_go_by_position, 0, 2);
    tcase_add_loop_test(tests, an_error_past_the_end_of_a_take_is_never_due, 0, 2);
    tcase_add_test(tests, a_take_does_not_wait_for_the_rest_of_a_pass);
    tcase_add_loop_test(tests, an_endless_input_that_gives_nothing_is_an_error, 0, 2);
    tcase_add_test(tests, positions_beyond_any_count_are_an_error);
    tcase_add_loop_test(tests, joins_keep_their_inputs_orders, 0, 2);
    tcase_add_test(tests, a_shuffled_zip_keeps_its_pairs);
    tcase_add_test(tests, a_shuffled_concat_has_each_record_once_with_its_own_transforms);
    tcase_add_loop_test(tests, a_mix_meets_its_weights_and_cycles_each_input, 0, 2);
    tcase_add_loop_test(tests, copies_of_a_record_get_their_own_draws, 0, 3);
    tcase_add_loop_test(tests, a_shuffle_buffer_moves_samples_no_further_forward_than_its_size, 0,
                        2);
    tcase_add_loop_test(tests, pad_batch_pads_to_the_longest, 0, 2);
    tcase_add_loop_test(tests, buckets_keep_to_their_lengths_and_budgets, 0, 2);
    tcase_add_loop_test(tests, a_tree_that_makes_no_sense_is_refused, 0, FDL_LENGTH(refusals));
    tcase_add_loop_test(tests, ranks_whose_steps_could_differ_are_refused, 0, FDL_LENGTH(uneven));
    tcase_add_loop_test(tests, ranks_that_filter_are_even_after_an_endless_repeat, 0, 2);
}
