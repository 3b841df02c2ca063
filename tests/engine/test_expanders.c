/* The oracles are plain loops over the ids, and the same pipeline without batching. */
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/text.h"
#include "support/history.h"
#include "support/operators.h"

static const fdl_options ways[] = {{.workers = FDL_INLINE},
                                   {.workers = 4},
                                   {.workers = 3, .no_fuse = true, .connector = 1, .memory = 1}};

START_TEST(outputs_come_in_order_also_from_nested_expanders)
{
    const history *run = run_text(ways[_i], "[records: {shards: 700}, stall, fan, stall, fan]");
    int64_t at = 0;
    for (int64_t id = 0; id < 700; id++) {
        for (int64_t outer = 10 * id; outer < 10 * id + outputs_of(id); outer++) {
            for (int64_t k = 0; k < outputs_of(outer); k++)
                ck_assert(at < run->sample_count && run->samples[at++].id == 10 * outer + k);
        }
    }
    ck_assert_int_eq(run->sample_count, at);
    ck_assert_int_eq(run->length, FDL_VARIES);
    forget_histories();
}
END_TEST

START_TEST(each_output_has_draws_of_its_own)
{
    const history *run = run_text(ways[1], "[records: {shards: 30}, twice, twice, draw]");
    ck_assert(run->length == 120 && run->sample_count == 120);
    for (int i = 0; i < 120; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            ck_assert(run->samples[i].draw != run->samples[earlier].draw);
    }
    forget_histories();
}
END_TEST

/* Skipped samples and the ranks' empty slots must not show either. */
START_TEST(unbatch_undoes_batch_whatever_its_size)
{
    static const char *const start =
        "records: {shards: 23}, select: {columns: [id, patient, index]}, "
        "shuffle, partition, reject: {every: 5, on_error: skip}";
    for (int rank = 0, world = 1 + _i; rank < world; rank++) {
        const fdl_options options = {.epochs = 2, .rank = rank, .world = world};
        const history *wanted =
            run_text(options, "[%s, shuffle_buffer: {size: 1}, draw, batch: {size: 6}]", start);
        for (int size = 2; size < 30; size += 5) {
            const history *got = run_text(
                options, "[%s, batch: {size: %d}, unbatch, draw, batch: {size: 6}]", start, size);
            ck_assert_int_eq(got->length, wanted->length);
            assert_same_steps(got, wanted, 0, "unbatch");
        }
    }
    forget_histories();
}
END_TEST

static const struct {
    const char *operators;
    int64_t length, samples;
} lengths[] = {
    {"batch: {size: 4}, unbatch", 10, 10},
    {"batch: {size: 4, drop_last: true}, unbatch", 8, 8},
    {"batch: {size: 4}, take: {count: 2}, unbatch", FDL_VARIES, 8},
    {"batch: {size: 2}, batch: {size: 2, drop_last: true}, unbatch", 4, 8},
    {"batch: {size: 2}, batch: {size: 2, drop_last: true}, unbatch, unbatch", FDL_VARIES, 8},
    {"one_hot: {column: index, classes: 12}, unbatch", 120, 120},
    {"reject: {every: 5, on_error: skip}, twice, batch: {size: 3}", 7, 16},
    {"repeat, twice, take: {count: 33}", 33, 33},
};

START_TEST(the_length_is_known_where_it_can_be)
{
    const history *run = run_text(ways[0], "[range: {count: 10}, %s]", lengths[_i].operators);
    ck_assert_int_eq(run->length, lengths[_i].length);
    ck_assert_int_eq(run->sample_count, lengths[_i].samples);
    ck_assert(run->length < 0 || run->step_count == run->length);
    forget_histories();
}
END_TEST

START_TEST(a_bad_sample_gives_none_of_its_outputs)
{
    fdl_pipeline *pipeline = test_pipeline("[records: {shards: 7}, fan: {every: 3}]");
    const history *run = history_of(pipeline, ways[_i], INT64_MAX);
    ck_assert(run->status == FDL_ERROR_DATA && run->step_count == 0);
    assert_contains(run->error.message, "fan: sample 0");
    fdl_pipeline_free(pipeline);

    /* The ids 0 to 6 have 3, 0, 2, 4, 1, 3 and 0 outputs. */
    const char *skipping = "[records: {shards: 7}, fan: {every: 3, on_error: skip}]";
    ck_assert_str_eq(spell(run_text(ways[_i], "%s", skipping)), "20|21|40|50|51|52|");
    fdl_iterator *iterator = open_pipeline(test_pipeline("%s", skipping), ways[_i]);
    drain(iterator);
    fdl_report *report = report_of(iterator);
    ck_assert(report->skipped == 2 && report->bad_samples[1]->index == 3);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
    forget_histories();
}
END_TEST

static fdl_status count_step(void *count, const fdl_moment *at, fdl_error *error)
{
    ++*(int *)count;
    return FDL_OK;
}

START_TEST(hooks_see_each_output)
{
    int count = 0;
    fdl_iterator *iterator =
        open_pipeline(test_pipeline("[records: {shards: 7}, fan, pad_batch: {size: 4}]"), ways[_i]);
    const fdl_hooks hooks = {.context = &count, .step_end = count_step};
    ck_assert_int_eq(fdl_iterator_add_hooks(iterator, 1, &hooks, NULL), FDL_OK);
    drain(iterator);
    fdl_iterator_close(iterator);
    ck_assert_int_eq(count, 13);
}
END_TEST

/* Every 50th sample has `*count` outputs, and the others have none. */
static fdl_status emit_many(void *count, fdl_sample *sample, fdl_error *error)
{
    for (int64_t i = 0; fdl_sample_index(sample) % 50 == 49 && i < *(int64_t *)count; i++) {
        int64_t *id = fdl_sample_write(sample, fdl_sample_column(sample, "id"), NULL);
        if (id)
            *id = i;
        if (!fdl_sample_emit(sample))
            break;
    }
    return FDL_OK;
}

static fdl_pipeline *with_many(const char *before, int64_t *count, const char *after)
{
    fdl_pipeline *pipeline = test_pipeline("[%s]", before);
    fdl_pipeline_add_flat_map(pipeline, &(fdl_callback){.run = emit_many,
                                                        .context = count,
                                                        .columns = &(fdl_column){"id", FDL_INT64},
                                                        .column_count = 1});
    fdl_pipeline_parse(pipeline, after);
    return pipeline;
}

/* One claim has several of the large samples, so it is cut short and has remainders. */
START_TEST(many_outputs_are_counted_and_resume_across_remainders)
{
    int64_t count = 30000;
    fdl_options options = ways[_i];
    options.memory = 1 << 20;
    fdl_iterator *iterator =
        open_pipeline(with_many("range: {count: 200}", &count, "[batch: {size: 25000}]"), options);
    ck_assert_int_eq(drain(iterator).samples, 4 * count);
    fdl_report *report = report_of(iterator);
    ck_assert(report->memory_peak > (size_t)count * 100);
    fdl_report_free(report);
    fdl_iterator_close(iterator);

    count = 9;
    options.memory = 1;
    fdl_pipeline *pipeline = with_many("range: {count: 400}", &count, "[batch: {size: 5}]");
    ck_assert_int_eq(assert_resumes(pipeline, options, INT64_MAX, "many")->sample_count, 72);
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

static fdl_status count_overlap(void *counts, fdl_sample *sample, fdl_error *error)
{
    atomic_int *running = counts, *overlaps = running + 1;
    *overlaps += ++*running > 1;
    for (int i = 0; i < 20000 && fdl_sample_emit(sample); i++)
        if (i % 1000 == 0)
            sched_yield();
    --*running;
    return FDL_OK;
}

START_TEST(samples_that_exceed_the_budget_are_expanded_one_at_a_time)
{
    atomic_int counts[2] = {0};
    fdl_pipeline *pipeline = test_pipeline("[range: {count: 6}]");
    fdl_pipeline_add_flat_map(pipeline, &(fdl_callback){.run = count_overlap, .context = counts});
    fdl_pipeline_parse(pipeline, "[batch: {size: 1000}]");
    fdl_iterator *iterator =
        open_pipeline(pipeline, (fdl_options){.workers = 6, .memory = 1 << 20});
    ck_assert_int_eq(drain(iterator).samples, 120000);
    fdl_iterator_close(iterator);
    ck_assert_int_eq(counts[1], 0);
}
END_TEST

START_TEST(outputs_with_large_numbers_are_found_again)
{
    int64_t count = 700;
    fdl_pipeline *pipeline = with_many("range: {count: 100}", &count,
                                       "[twice, shuffle_buffer: {size: 900}, batch: {size: 300}]");
    ck_assert_int_eq(assert_resumes(pipeline, ways[_i], INT64_MAX, "large")->sample_count, 2800);
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

static int64_t records_read_after(const char *yaml, int64_t steps, size_t *state_size)
{
    fdl_pipeline *pipeline = test_pipeline("%s", yaml);
    const char *state = history_of(pipeline, ways[1], steps)->steps[steps - 1].state;
    *state_size = strlen(state);
    fdl_iterator *iterator =
        open_pipeline(pipeline, (fdl_options){.workers = FDL_INLINE, .resume_state = state});
    ck_assert_int_eq(drain(iterator).status, FDL_END);
    const int64_t read = records_read(iterator);
    fdl_iterator_close(iterator);
    forget_histories();
    return read;
}

START_TEST(resuming_reads_only_the_samples_that_were_under_way)
{
    size_t size = 0;
    ck_assert_int_eq(records_read_after("[range: {count: 100}, twice]", 60, &size), 70);
    ck_assert_int_eq(records_read_after("[range: {count: 100}, twice]", 61, &size), 70);
    ck_assert_int_lt(size, 400);
    /* The buffer's outputs come from at most 20 records, and one more may be under way. */
    ck_assert_int_le(records_read_after("[range: {count: 1000}, twice, shuffle_buffer: {size: 20}]",
                                        1800, &size),
                     90 + 20 + 1);
}
END_TEST

START_TEST(a_resumed_sample_that_gives_fewer_outputs_is_an_error)
{
    int64_t count = 9;
    fdl_pipeline *pipeline =
        with_many("range: {count: 50}", &count, _i ? "[shuffle_buffer: {size: 8}]" : "[stall]");
    const char *state = history_of(pipeline, ways[0], 4)->steps[3].state;
    count = 3;
    assert_contains(run_pipeline(pipeline, (fdl_options){.resume_state = state}).error.message,
                    "when the state was saved");
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

#define MIX "[mix: {weights: [%d, 1], inputs: [[range: {count: 9}], [range: {count: 9}]]}, twice]"

START_TEST(a_mix_before_an_expander_keeps_its_weights)
{
    fdl_pipeline *pipeline = test_pipeline(MIX, 2);
    const fdl_options options = {.resume_state = run_text(ways[0], MIX, 1)->steps[2].state,
                                 .new_weights = true};
    assert_contains(run_pipeline(pipeline, options).error.message, "twice reads some of the mixed");
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

/* Its 20,000 empty slots in a row would otherwise look like an input that is all bad. */
START_TEST(one_skipped_block_does_not_end_an_endless_run)
{
    const history *run =
        run_text(ways[_i], "[range: {count: 2}, repeat, reject: {every: 2, on_error: skip}, "
                           "one_hot: {column: index, classes: 20000}, unbatch, batch: {size: "
                           "5000}, take: {count: 6}]");
    ck_assert_int_eq(run->sample_count, 10000);
    forget_histories();
}
END_TEST

START_TEST(ranks_and_zip_need_a_known_number_of_outputs)
{
    const fdl_options options = {.world = 2};
    fdl_pipeline *pipeline = test_pipeline("[records: {shards: 8}, partition, fan]");
    assert_contains(run_pipeline(pipeline, options).error.message,
                    "fan: the number of its outputs");
    fdl_pipeline_free(pipeline);
    ck_assert_int_eq(run_text(options, "[records: {shards: 8}, partition, twice]")->length, 8);

#define ZIP(expander)                                                                        \
    "[zip: {inputs: [[records: {shards: 8}, " expander "], [records: {shards: 8}, " expander \
    ", select: {columns: id}, rename: {column: id, to: other}]]}]"
    expect_failure(test_pipeline(ZIP("fan")), FDL_ERROR_USAGE, "put fan after zip");
    ck_assert_int_eq(run_text(ways[0], ZIP("twice"))->sample_count, 16);
    forget_histories();
}
END_TEST

static fdl_status emit_once(void *context, fdl_sample *sample, fdl_error *error)
{
    fdl_sample_emit(sample);
    return FDL_OK;
}

START_TEST(mistakes_in_callbacks_are_named)
{
    fdl_pipeline *pipeline = test_pipeline("[range: {count: 3}]");
    add_map(pipeline, emit_once, NULL);
    expect_failure(pipeline, FDL_ERROR_USAGE, "so it must be a flat_map");

    pipeline = test_pipeline("[range: {count: 3}]");
    fdl_pipeline_add_flat_map(pipeline, &(fdl_callback){.run = emit_once});
    fdl_pipeline_set_int(pipeline, "count", 2);
    expect_failure(pipeline, FDL_ERROR_USAGE, "sample 0: it gave 1 outputs, where");

    pipeline = test_pipeline("[range: {count: 3}]");
    fdl_pipeline_add_flat_map(pipeline, &(fdl_callback){.run = emit_once,
                                                        .columns = &(fdl_column){"x", FDL_INT64},
                                                        .column_count = 1});
    expect_failure(pipeline, FDL_ERROR_USAGE, "did not write its column 'x' for output 0");

    int64_t none = 0;
    expect_failure(with_many("range: {count: 3}, repeat", &none, "[batch: {size: 2}]"),
                   FDL_ERROR_DATA, "its input is endless");
}
END_TEST

static const struct {
    const char *operators, *message;
    fdl_status status;
} refused[] = {
    {"select: {columns: id}, unbatch", "nothing to split", FDL_ERROR_USAGE},
    {"unbatch: {columns: id}", "column 'id' is int64", FDL_ERROR_USAGE},
    {"unbatch: {columns: [words, words]}", "twice", FDL_ERROR_USAGE},
    {"one_hot: {column: label, classes: 4}, unbatch",
     "column 'label' has 4 rows, but 'words' has 1", FDL_ERROR_DATA},
    {"fan, shuffle", "cannot follow a stream", FDL_ERROR_USAGE},
    {"fan: {on_error: replace}", "but fan turns a record into", FDL_ERROR_USAGE},
    {"fan, reject: {every: 2, on_error: replace}", "but fan turns a record into", FDL_ERROR_USAGE},
    {"fan, pad_batch: {size: 2}, unbatch, shuffle_buffer: {size: 2}", "put it before them",
     FDL_ERROR_USAGE},
};

START_TEST(what_cannot_work_is_refused)
{
    expect_failure(test_pipeline("[records: {shards: 9}, %s]", refused[_i].operators),
                   refused[_i].status, refused[_i].message);
}
END_TEST

void add_tests(TCase *tests)
{
    const int way_count = FDL_LENGTH(ways);
    tcase_add_loop_test(tests, outputs_come_in_order_also_from_nested_expanders, 0, way_count);
    tcase_add_test(tests, each_output_has_draws_of_its_own);
    tcase_add_loop_test(tests, unbatch_undoes_batch_whatever_its_size, 0, 2);
    tcase_add_loop_test(tests, the_length_is_known_where_it_can_be, 0, FDL_LENGTH(lengths));
    tcase_add_loop_test(tests, a_bad_sample_gives_none_of_its_outputs, 0, way_count);
    tcase_add_loop_test(tests, hooks_see_each_output, 0, way_count);
    tcase_add_loop_test(tests, many_outputs_are_counted_and_resume_across_remainders, 0, way_count);
    tcase_add_test(tests, samples_that_exceed_the_budget_are_expanded_one_at_a_time);
    tcase_add_loop_test(tests, outputs_with_large_numbers_are_found_again, 0, way_count);
    tcase_add_test(tests, resuming_reads_only_the_samples_that_were_under_way);
    tcase_add_loop_test(tests, a_resumed_sample_that_gives_fewer_outputs_is_an_error, 0, 2);
    tcase_add_test(tests, a_mix_before_an_expander_keeps_its_weights);
    tcase_add_loop_test(tests, one_skipped_block_does_not_end_an_endless_run, 0, 2);
    tcase_add_test(tests, ranks_and_zip_need_a_known_number_of_outputs);
    tcase_add_test(tests, mistakes_in_callbacks_are_named);
    tcase_add_loop_test(tests, what_cannot_work_is_refused, 0, FDL_LENGTH(refused));
}
