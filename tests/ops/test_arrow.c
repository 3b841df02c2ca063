/* Arrow tables as sources: passes, random access, saved state, and producers that fail. */
#include <stdlib.h>

#include "core/base.h"
#include "device/posing.h"
#include "support/arrow.h"
#include "support/files.h"
#include "support/history.h"

#define LABELS(...)                      \
    {                                    \
        "label", "l", 6, 0,              \
        {                                \
            BUFFER(int64_t, __VA_ARGS__) \
        }                                \
    }
#define NAMES                                                     \
    {                                                             \
        "name", "u", 6, 0,                                        \
        {                                                         \
            BUFFER(int32_t, 0, 1, 2, 3, 4, 5, 6), CHARS("abacbd") \
        }                                                         \
    }
#define WEIGHTS(...)                                                        \
    {                                                                       \
        "weight", "f", 6, 0, {BUFFER(float, 0, 0, 0, 0, 1, 0)}, __VA_ARGS__ \
    }
#define TABLE(...)                         \
    {                                      \
        "", "+s", 6, CHILDREN(__VA_ARGS__) \
    }

static const arrow_node table =
    TABLE(LABELS(0, 1, 1, 0, 2, 1), NAMES, {"more", "+s", 6, CHILDREN(WEIGHTS(), NAMES)});

static transcript run(arrow_producer *producer, bool resident, const char *operators,
                      fdl_options options)
{
    fdl_pipeline *pipeline = arrow_pipeline(producer, resident, NULL, operators);
    const transcript result = run_pipeline(pipeline, options);
    fdl_pipeline_free(pipeline);
    ck_assert_int_eq(producer->held, 0);
    return result;
}

START_TEST(a_stream_opens_for_each_pass_and_holds_one_batch)
{
    arrow_producer stream = {&table, .batch_rows = 2}, resident = {&table, .batch_rows = 4};
    const fdl_options options = {.epochs = 3, .workers = _i ? 3 : FDL_INLINE};
    const transcript streamed = run(&stream, false, "[batch: {size: 4}]", options);
    ck_assert_str_eq(streamed.indices, "0 1 2 3|4 5|0 1 2 3|4 5|0 1 2 3|4 5|");
    ck_assert(streamed.digest == run(&resident, true, "[batch: {size: 4}]", options).digest);
    ck_assert_int_eq(stream.opens, 3);
    ck_assert_int_eq(stream.most_held, 2);
    ck_assert_int_eq(resident.opens, 1);

    const transcript cut = run(&stream, false, "[take: {count: 3}]", options);
    ck_assert_str_eq(cut.indices, "0|1|2|0|1|2|0|1|2|");
}
END_TEST

START_TEST(the_device_auto_does_not_use_up_a_reader_that_opens_once)
{
    pose_as_gpu();
    const arrow_node pixels = {"", "C", 6, 0, {BUFFER(uint8_t, 1, 2, 3, 4, 5, 6)}};
    const arrow_node images =
        TABLE({"image", "+w:1", 6, CHILDREN({"", "+w:1", 6, CHILDREN(pixels)})});
    const char *beyond_a_gpu = "[to_device, pad_batch: {size: 4}]";
    const fdl_options options = {.device = "auto"};
    arrow_producer again = {&images}, once = {&images, .fault = OPENS_ONCE};
    const transcript wanted = run(&again, _i, beyond_a_gpu, options);
    ck_assert_str_eq(wanted.indices, "0 1 2 3|4 5|");
    ck_assert_int_eq(again.opens, 1);
    ck_assert(run(&once, _i, beyond_a_gpu, options).digest == wanted.digest);
    ck_assert_int_eq(once.opens, 1);

    once.opens = 0;
    fdl_pipeline *pipeline = arrow_pipeline(&again, true, NULL, "[to_device]");
    add_arrow(pipeline, &once, true);
    fdl_pipeline_add(pipeline, "concat");
    fdl_pipeline_set(pipeline, "inputs", "2");
    fdl_pipeline_parse(pipeline, "[pad_batch: {size: 12}]");
    const transcript joined = run_pipeline(pipeline, options);
    ck_assert_msg(joined.samples == 12, "%s", joined.error.message);
    ck_assert_int_eq(once.opens, 1);
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(a_reader_that_opens_once_serves_one_pass)
{
    arrow_producer once = {&table, .batch_rows = 4, .fault = OPENS_ONCE};
    const transcript result = run(&once, false, "[batch: {size: 4}]", (fdl_options){.epochs = 2});
    ck_assert_str_eq(result.indices, "0 1 2 3|4 5|");
    assert_contains(result.error.message, "cannot read the table again: the reader is used up");

    enter_scratch_folder();
    once.opens = 0;
    fdl_pipeline *pipeline = arrow_pipeline(&once, false, NULL, NULL);
    ck_assert_int_eq(fdl_pack(pipeline, "out", NULL, NULL), FDL_OK);
    fdl_pipeline_free(pipeline);
    ck_assert_int_eq(once.opens, 1);
    ck_assert_uint_eq(digest_of(pipeline_of("[shards: {path: out}]"), (fdl_options){0}),
                      run(&(arrow_producer){&table}, true, NULL, (fdl_options){0}).digest);
}
END_TEST

static const struct {
    const char *operators, *indices;
} choices[] = {
    {"[category: {values: 1}]", "1|2|5|"},
    {"[category: {column: name, values: [b, d]}]", "1|4|5|"},
    {"[dedup: {key: more.name}]", "0|1|3|5|"},
    {"[dedup]", "0|1|3|4|5|"},
    {"[sample: {count: 2, replacement: true, weights: more.weight}]", "4|4|"},
};

START_TEST(shard_operators_see_a_resident_tables_columns)
{
    arrow_producer producer = {&table, .batch_rows = 4};
    const transcript result =
        run(&producer, true, choices[_i].operators, (fdl_options){.device = "host"});
    ck_assert_msg(result.status == FDL_END, "%s", result.error.message);
    ck_assert_str_eq(result.indices, choices[_i].indices);
}
END_TEST

START_TEST(record_batches_are_shards)
{
    arrow_producer producer = {&table, .batch_rows = 3};
    const transcript result = run(&producer, true, "[shuffle: {mode: files}, batch: {size: 6}]",
                                  (fdl_options){.epochs = 12});
    assert_contains(result.indices, "0 1 2 3 4 5|");
    assert_contains(result.indices, "3 4 5 0 1 2|");
}
END_TEST

static fdl_status check_lent(void *state, fdl_sample *sample, fdl_error *error)
{
    const arrow_producer *producer = *(void **)state;
    const int64_t *labels = producer->first_buffer;
    const fdl_tensor label = fdl_sample_read(sample, fdl_sample_column(sample, "label"));
    return label.data == labels + fdl_sample_index(sample)
               ? FDL_OK
               : fdl_fail(error, FDL_ERROR_USAGE, "it is a copy");
}

START_TEST(a_resident_table_lends_its_numbers)
{
    static const fdl_param params[] = {{"producer", .type = FDL_PARAM_POINTER}, {0}};
    const fdl_descriptor check = {
        .name = "check", .params = params, .state_size = sizeof(void *), .run = check_lent};
    arrow_producer producer = {&table};
    fdl_pipeline *pipeline = arrow_pipeline(&producer, true, NULL, NULL);
    fdl_pipeline_register(pipeline, &check);
    fdl_pipeline_add(pipeline, "check");
    fdl_pipeline_set_pointer(pipeline, "producer", &producer);
    ck_assert_int_eq(run_pipeline(pipeline, (fdl_options){0}).samples, 6);
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(it_resumes_at_every_step)
{
    arrow_producer producer = {&table, .batch_rows = 4};
    const char *operators =
        _i ? "[shuffle, batch: {size: 4}]" : "[shuffle_buffer: {size: 3}, batch: {size: 4}]";
    fdl_pipeline *pipeline = arrow_pipeline(&producer, _i, NULL, operators);
    const history *whole =
        assert_resumes(pipeline, (fdl_options){.epochs = 3}, INT64_MAX, operators);
    ck_assert_int_eq(whole->sample_count, 18);
    fdl_pipeline_free(pipeline);
    forget_histories();
    ck_assert_int_eq(producer.held, 0);
}
END_TEST

START_TEST(a_state_goes_by_content_and_not_by_batches)
{
    arrow_producer producer = {&table, .batch_rows = 4};
    fdl_iterator *iterator =
        open_pipeline(arrow_pipeline(&producer, true, NULL, "[shuffle]"), (fdl_options){0});
    fdl_batch_release(next_batch(iterator));
    char *state = NULL;
    ck_assert_int_eq(fdl_iterator_state(iterator, NULL, &state, NULL), FDL_OK);
    const transcript rest = drain(iterator);
    ck_assert_int_eq(rest.samples, 5);
    fdl_iterator_close(iterator);

    const fdl_options resuming = {.resume_state = state};
    producer.batch_rows = 1;
    ck_assert(run(&producer, true, "[shuffle]", resuming).digest == rest.digest);
    producer.table = &(arrow_node)TABLE(LABELS(0, 1, 1, 0, 2, 2), NAMES, table.children[2]);
    const transcript refused = run(&producer, true, "[shuffle]", resuming);
    ck_assert_int_eq(refused.steps, 0);
    assert_contains(refused.error.message, "6 records (data");
    free(state);
}
END_TEST

START_TEST(columns_are_chosen_by_name)
{
    arrow_producer producer = {&table};
    fdl_iterator *iterator = open_pipeline(
        arrow_pipeline(&producer, false, "more.name, label, more", NULL), (fdl_options){0});
    fdl_batch *batch = next_batch(iterator);
    const char *const names[] = {"more.name", "label", "more.weight", "index"};
    ck_assert_int_eq(fdl_batch_column_count(batch), 4);
    for (int i = 0; i < 4; i++)
        ck_assert_str_eq(fdl_batch_column_name(batch, i), names[i]);
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
    expect_failure(arrow_pipeline(&producer, false, "more.wieght", NULL), FDL_ERROR_USAGE,
                   "no column 'more.wieght'; did you mean 'more.weight'?");
    ck_assert_int_eq(producer.held, 0);
}
END_TEST

static const arrow_node other = TABLE(LABELS(0, 1, 1, 0, 2, 1), WEIGHTS(.nulls = 1 << 4), NAMES);

/* None of them may be skipped. `steps` are those that a stream delivers first. */
static const struct {
    arrow_producer producer;
    const char *message;
    int64_t steps;
} failures[] = {
    {{&table, .fault = LACKS_SCHEMA}, "cannot get the schema: the disk is on fire"},
    {{&table, .batch_rows = 4, .fault = BREAKS_OFF}, "record batch: the disk is on fire", 4},
    {{&table, .given = &other}, "does not have the layout of the schema in column 'name'"},
    {{&(arrow_node)TABLE(NAMES, NAMES)}, "two columns would be named 'name'"},
    {{&(arrow_node)TABLE({"x", "+l"})}, "'x' is no valid type of format '+l'"},
    {{&(arrow_node)TABLE({"x", "w:many"})}, "'x' is no valid type of format 'w:many'"},
    {{&(arrow_node)NAMES}, "arrays of string, not record batches"},
    {{&(arrow_node){"", "+s", .metadata = {"huggingface", "{"}}}, "'huggingface': it is not JSON"},
};

START_TEST(a_failure_names_its_cause_and_releases_everything)
{
    for (int resident = 0; resident < 2; resident++) {
        arrow_producer producer = failures[_i].producer;
        const transcript result =
            run(&producer, resident, "[batch: {size: 1, on_error: skip}]", (fdl_options){0});
        ck_assert_int_ge(result.status, FDL_ERROR_USAGE);
        assert_contains(result.error.message, failures[_i].message);
        ck_assert_int_eq(result.samples, resident ? 0 : failures[_i].steps);
    }
}
END_TEST

START_TEST(changed_empty_and_null_data_are_errors)
{
    const fdl_options twice = {.epochs = 2};
    transcript result = run(&(arrow_producer){&table, .later = &other}, false, NULL, twice);
    ck_assert_int_eq(result.steps, 6);
    assert_contains(result.error.message, "the schema has changed at column 'name'");

    arrow_producer empty = {&(arrow_node){"", "+s", 0, CHILDREN(NAMES)}};
    result = run(&empty, true, NULL, twice);
    assert_contains(result.error.message, "there are no records");
    result = run(&empty, false, NULL, twice);
    assert_contains(result.error.message, "a stream was empty");

    result = run(&(arrow_producer){&other}, true, "[dedup: {key: weight}]", twice);
    ck_assert_int_eq(result.status, FDL_ERROR_DATA);
    assert_contains(result.error.message, "column 'weight', row 4: it is null");

    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_arrow(pipeline, NULL);
    expect_failure(pipeline, FDL_ERROR_USAGE, "needs `open`");
}
END_TEST

START_TEST(a_producer_is_asked_only_for_the_fields_that_are_read)
{
    const char *operators = "[select: {columns: [more.weight, label]}, batch: {size: 4}]";
    const fdl_options options = {.epochs = 2, .workers = _i ? 3 : FDL_INLINE};
    const uint64_t digest = run(&(arrow_producer){&table}, false, operators, options).digest;
    const arrow_node reordered = TABLE(table.children[2], LABELS(0, 1, 1, 0, 2, 1));
    const arrow_node *const answers[] = {&reordered, &table, &(arrow_node){0}};
    for (int i = 0; i < 3; i++) {
        arrow_producer producer = {&table, .batch_rows = 4, .narrow = answers[i]};
        ck_assert(run(&producer, false, operators, options).digest == digest);
        ck_assert_str_eq(producer.asked, "label more ");
        ck_assert_int_eq(producer.opens, answers[i]->format ? 1 : 2);
    }

    arrow_producer producer = {&table, .narrow = &(arrow_node)TABLE(table.children[2])};
    ck_assert_int_eq(run(&producer, false, NULL, options).samples, 12);
    ck_assert_int_eq(run(&producer, true, operators, options).samples, 12);
    ck_assert_str_eq(producer.asked, "");
    const transcript lacking = run(&producer, false, operators, options);
    assert_contains(lacking.error.message, "the schema has changed at column 'label'");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_producer_is_asked_only_for_the_fields_that_are_read, 0, 2);
    tcase_add_loop_test(tests, a_stream_opens_for_each_pass_and_holds_one_batch, 0, 2);
    tcase_add_test(tests, a_reader_that_opens_once_serves_one_pass);
    tcase_add_loop_test(tests, the_device_auto_does_not_use_up_a_reader_that_opens_once, 0, 2);
    tcase_add_loop_test(tests, shard_operators_see_a_resident_tables_columns, 0,
                        FDL_LENGTH(choices));
    tcase_add_test(tests, record_batches_are_shards);
    tcase_add_test(tests, a_resident_table_lends_its_numbers);
    tcase_add_loop_test(tests, it_resumes_at_every_step, 0, 2);
    tcase_add_test(tests, a_state_goes_by_content_and_not_by_batches);
    tcase_add_test(tests, columns_are_chosen_by_name);
    tcase_add_loop_test(tests, a_failure_names_its_cause_and_releases_everything, 0,
                        FDL_LENGTH(failures));
    tcase_add_test(tests, changed_empty_and_null_data_are_errors);
}
