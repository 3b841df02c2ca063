/* The planner's steps, as a program sees them through the C API. */
#include <stdatomic.h>
#include <stdlib.h>

#include "core/error.h"
#include "support/run.h"

typedef struct pair_source {
    int first, second;
    bool started;
} pair_source;

static atomic_int seconds_written, starts;

static fdl_status open_pair(void *state, fdl_operator *op, fdl_error *error)
{
    pair_source *self = state;
    fdl_operator_set_count(op, 6);
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"first", FDL_INT64}, &self->first, error));
    return fdl_operator_declare(op, &(fdl_column){"second", FDL_INT64}, &self->second, error);
}

static fdl_status start_pair(void *state, fdl_operator *op, fdl_error *error)
{
    ((pair_source *)state)->started = true;
    starts++;
    return FDL_OK;
}

static fdl_status run_pair(void *state, fdl_sample *sample, fdl_error *error)
{
    const pair_source *self = state;
    ck_assert(self->started);
    *(int64_t *)fdl_sample_write(sample, self->first, NULL) = fdl_sample_index(sample) / 2;
    if (fdl_sample_needs(sample, self->second)) {
        *(int64_t *)fdl_sample_write(sample, self->second, NULL) = fdl_sample_index(sample);
        seconds_written++;
    }
    return FDL_OK;
}

static fdl_pipeline *pairs(const char *yaml)
{
    static const fdl_descriptor descriptor = {
        .size = sizeof descriptor,
        .name = "pairs",
        .kind = FDL_SOURCE,
        .state_size = sizeof(pair_source),
        .open = open_pair,
        .start = start_pair,
        .run = run_pair,
    };
    seconds_written = starts = 0;
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_register(pipeline, &descriptor);
    fdl_pipeline_parse(pipeline, yaml);
    return pipeline;
}

static const char *const only_first[] = {"first", NULL};

START_TEST(a_source_need_not_write_what_the_caller_does_not_read)
{
    fdl_iterator *iterator =
        open_pipeline(pairs("[pairs, batch: {size: 6}]"), (fdl_options){.columns = only_first});
    ck_assert_ptr_null(fdl_iterator_column(iterator, "second"));
    fdl_batch *batch = next_batch(iterator);
    ck_assert_int_eq(fdl_batch_column_count(batch), 1);
    ck_assert_mem_eq(fdl_batch_column(batch, "first")->data, ((int64_t[]){0, 0, 1, 1, 2, 2}),
                     6 * sizeof(int64_t));
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
    ck_assert_int_eq(seconds_written, 0);
}
END_TEST

static fdl_status read_second(void *context, fdl_sample *sample, fdl_error *error)
{
    const fdl_tensor second = fdl_sample_read(sample, fdl_sample_column(sample, "second"));
    *(atomic_int *)context += (int)*(const int64_t *)second.data;
    return FDL_OK;
}

START_TEST(a_callback_may_read_any_column)
{
    atomic_int sum = 0;
    fdl_pipeline *pipeline = pairs("[pairs]");
    add_map(pipeline, read_second, &sum);
    digest_of(pipeline, (fdl_options){.columns = only_first});
    ck_assert_int_eq(sum, 0 + 1 + 2 + 3 + 4 + 5);
}
END_TEST

START_TEST(content_hashes_cover_dropped_columns_too)
{
    fdl_content_hash *hashes[2];
    int64_t count = 0;
    for (int i = 0; i < 2; i++) {
        fdl_iterator *iterator =
            open_pipeline(pairs("[pairs]"), (fdl_options){.columns = i ? only_first : NULL});
        ck_assert_int_eq(fdl_iterator_hash_source(iterator, 0, &hashes[i], &count, NULL), FDL_OK);
        fdl_iterator_close(iterator);
    }
    ck_assert_mem_eq(hashes[0], hashes[1], 6 * sizeof *hashes[0]);
    ck_assert_mem_ne(&hashes[1][0], &hashes[1][1], sizeof *hashes[1]);
    free(hashes[0]);
    free(hashes[1]);
}
END_TEST

START_TEST(an_unknown_column_is_refused_with_the_nearest_name)
{
    fdl_pipeline *pipeline = pairs("[pairs]");
    const fdl_options options = {sizeof options, .columns = (const char *const[]){"frist", NULL}};
    fdl_iterator *iterator = NULL;
    fdl_error error;
    ck_assert_int_eq(fdl_iterator_open(pipeline, &options, &iterator, &error), FDL_ERROR_USAGE);
    assert_contains(error.message, "'frist'");
    assert_contains(error.message, "first");
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(a_refused_pipeline_starts_nothing)
{
    expect_failure(pairs("[pairs, batch: {size: 2}, delay: {work_us: 1, on_error: skip}]"),
                   FDL_ERROR_USAGE, "works on batches");
    ck_assert_int_eq(starts, 0);
    digest_of(pairs("[pairs]"), (fdl_options){0});
    ck_assert_int_eq(starts, 1);
}
END_TEST

START_TEST(adding_an_operator_gives_its_id)
{
    fdl_pipeline *pipeline = pairs("[pairs, shuffle]");
    atomic_int sum = 0;
    const fdl_callback callback = {sizeof callback, read_second, &sum, .name = "sum"};
    const int map = fdl_pipeline_add_map(pipeline, &callback);
    const int batch = fdl_pipeline_add(pipeline, "batch");
    fdl_pipeline_set_int(pipeline, "size", 2);
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){0});
    fdl_report *report = report_of(iterator);
    ck_assert_str_eq(report->operators[map]->name, "sum");
    ck_assert_str_eq(report->operators[batch]->name, "batch");
    fdl_report_free(report);
    fdl_iterator_close(iterator);

    ck_assert_int_eq(fdl_pipeline_add(NULL, "batch"), -1);
    pipeline = pairs("[pairs");
    ck_assert_int_eq(fdl_pipeline_add(pipeline, "batch"), -1);
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(a_program_can_print_its_plan)
{
    fdl_iterator *iterator =
        open_pipeline(pairs("[pairs, batch: {size: 4}]"), (fdl_options){.columns = only_first});
    char *text = NULL;
    FILE *file = open_memstream(&text, &(size_t){0});
    ck_assert_int_eq(fdl_iterator_print_plan(iterator, file, NULL), FDL_OK);
    fclose(file);
    assert_contains(text, "after pairs (0), nothing reads second, index\n");
    assert_contains(text, "columns:\n  first        int64 [?]\n\nlength: 2 steps an epoch, from 6");
    free(text);
    fdl_iterator_close(iterator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_source_need_not_write_what_the_caller_does_not_read);
    tcase_add_test(tests, a_callback_may_read_any_column);
    tcase_add_test(tests, content_hashes_cover_dropped_columns_too);
    tcase_add_test(tests, an_unknown_column_is_refused_with_the_nearest_name);
    tcase_add_test(tests, a_refused_pipeline_starts_nothing);
    tcase_add_test(tests, adding_an_operator_gives_its_id);
    tcase_add_test(tests, a_program_can_print_its_plan);
}
