/* The user's arrays, functions and operators. */
#include <sched.h>
#include <stdatomic.h>

#include "core/base.h"
#include "support/operators.h"

START_TEST(arrays_give_their_rows)
{
    static const int16_t pairs[][2] = {{1, 2}, {3, 4}, {5, 6}};
    static const fdl_string words[] = {{"one and more", 3}, {NULL, 0}, {"a\0b", 3}};
    char name[] = "pair";
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_arrays(
        pipeline, 3, (fdl_array[]){{{name, FDL_INT16, 1, {2}}, pairs}, {{"word", FDL_TEXT}, words}},
        2);
    name[0] = 'x';
    fdl_pipeline_parse(pipeline, "[batch: {size: 1000000}]");
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){0});
    fdl_batch *batch = next_batch(iterator);
    const fdl_string *texts = fdl_batch_column(batch, "word")->data;
    ck_assert_mem_eq(fdl_batch_column(batch, "pair")->data, pairs, sizeof pairs);
    ck_assert_str_eq(texts[0].data, "one");
    ck_assert_str_eq(texts[1].data, "");
    ck_assert_mem_eq(texts[2].data, "a\0b", 4);
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
}
END_TEST

typedef struct counting {
    int64_t expected, count;
    bool disorder;
} counting;

/* Record i is i bytes of the value i. It is not safe on two threads. */
static fdl_status read_run(void *context, fdl_sample *sample, fdl_error *error)
{
    counting *self = context;
    const int64_t index = fdl_sample_index(sample);
    self->disorder |= index != self->expected;
    self->expected = index == self->count ? 0 : index + 1;
    if (index == self->count)
        return FDL_END;
    void *bytes = fdl_sample_write(sample, fdl_sample_column(sample, "run"), &index);
    memset(bytes, (int)index, (size_t)index);
    return FDL_OK;
}

static fdl_pipeline *runs_pipeline(counting *state, int64_t count, unsigned flags)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    const fdl_column column = {"run", FDL_UINT8, 1, {FDL_VARIES}};
    fdl_pipeline_add_source(pipeline, count,
                            &(fdl_callback){0, read_run, state, &column, 1, flags});
    return pipeline;
}

START_TEST(a_stream_or_serial_source_is_called_in_order)
{
    counting state = {.count = 200};
    const int epochs = _i ? 1 : 3;
    fdl_iterator *iterator =
        open_pipeline(runs_pipeline(&state, _i ? 200 : FDL_VARIES, _i ? FDL_SERIAL : 0),
                      (fdl_options){.epochs = epochs, .workers = 8});
    for (int64_t i = 0; i < 200L * epochs; i++) {
        fdl_batch *sample = next_batch(iterator);
        const fdl_tensor *run = fdl_batch_column(sample, "run");
        ck_assert_int_eq(run->shape[0], i % 200);
        ck_assert(i % 200 == 0 || fdl_tensor_number(run, i % 200 - 1) == (double)(i % 200));
        fdl_batch_release(sample);
    }
    ck_assert_int_eq(drain(iterator).status, FDL_END);
    fdl_iterator_close(iterator);
    ck_assert(!state.disorder);
}
END_TEST

START_TEST(an_empty_stream_is_an_error)
{
    fdl_pipeline *pipeline = runs_pipeline(&(counting){0}, FDL_VARIES, 0);
    const transcript result = run_pipeline(pipeline, (fdl_options){.epochs = FDL_ENDLESS});
    ck_assert(result.status == FDL_ERROR_DATA && result.steps == 0);
    assert_contains(result.error.message, "epoch 0 delivered nothing");
    fdl_pipeline_free(pipeline);
}
END_TEST

static fdl_status sum_indices(void *context, fdl_sample *sample, fdl_error *error)
{
    const fdl_tensor indices = fdl_sample_read(sample, fdl_sample_column(sample, "index"));
    double *sum = fdl_sample_write(sample, fdl_sample_column(sample, "sum"), NULL);
    *sum = 1000 * (double)fdl_sample_epoch(sample);
    for (int64_t i = 0; i < fdl_tensor_count(&indices); i++)
        *sum += fdl_tensor_number(&indices, i);
    return FDL_OK;
}

START_TEST(a_map_after_batch_gets_whole_batches)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 5}, batch: {size: 3}]");
    fdl_pipeline_add_map(pipeline, &(fdl_callback){.run = sum_indices,
                                                   .columns = &(fdl_column){"sum", FDL_FLOAT64},
                                                   .column_count = 1});
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){.epochs = 2});
    static const double sums[] = {3, 7, 1003, 1007};
    for (int i = 0; i < 4; i++) {
        fdl_batch *batch = next_batch(iterator);
        ck_assert_double_eq(fdl_tensor_number(fdl_batch_column(batch, "sum"), 0), sums[i]);
        ck_assert_int_eq(fdl_batch_size(batch), 3 - i % 2);
        fdl_batch_release(batch);
    }
    fdl_iterator_close(iterator);
}
END_TEST

static const char *const mistakes[] = {
    "map: sample 0: it did not write its column 'out'",
    "there is no column 'indx'; did you mean 'index'?",
    "column 'out' is read before it is written",
    "column 'out' is declared as float32 [2], and cannot be written as float32 [3]",
    "column 'out' is float32 [2], but is written as one string",
    "must have FDL_RANDOM",
    "no column has the id 9",
    "only a stream may return FDL_END",
    "it failed with no message",
};

static fdl_status make_mistake(void *context, fdl_sample *sample, fdl_error *error)
{
    const int mistake = *(int *)context, out = fdl_sample_column(sample, "out");
    if (mistake == 1)
        fdl_sample_column(sample, "indx");
    if (mistake == 2)
        fdl_sample_read(sample, out);
    if (mistake == 3)
        fdl_sample_write(sample, out, &(int64_t){3});
    if (mistake == 4)
        fdl_sample_write_string(sample, out, 1);
    if (mistake == 5)
        fdl_sample_random(sample);
    if (mistake == 6)
        fdl_sample_lend(sample, 9, "", NULL);
    return mistake == 7 ? FDL_END : mistake == 8 ? FDL_ERROR_USAGE : FDL_OK;
}

START_TEST(a_callbacks_mistake_is_named_and_never_skipped)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 3, on_error: skip}]");
    const fdl_column out = {"out", FDL_FLOAT32, 1, {2}};
    fdl_pipeline_add_map(pipeline, &(fdl_callback){0, make_mistake, &_i, &out, 1});
    expect_failure(pipeline, FDL_ERROR_USAGE, mistakes[_i]);
}
END_TEST

static atomic_int opened, closed, locals_made, locals_freed;

static fdl_status open_tracked(void *state, fdl_operator *op, fdl_error *error)
{
    opened++;
    return *(bool *)state ? fdl_fail(error, FDL_ERROR_DATA, "told to") : FDL_OK;
}

static fdl_status run_tracked(void *state, fdl_sample *sample, fdl_error *error)
{
    void **local = fdl_sample_local(sample);
    locals_made += *local == NULL;
    *local = state;
    return FDL_OK;
}

static void close_tracked(void *state)
{
    closed++;
}

static void free_tracked(void *local)
{
    locals_freed++;
}

START_TEST(an_operator_is_closed_and_its_locals_are_freed)
{
    const fdl_param params[] = {{"fail", .type = FDL_PARAM_BOOL}, {0}};
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 999}, cast, cast: {fail: %d}, cast]", _i);
    fdl_pipeline_register(pipeline, &(fdl_descriptor){.name = "cast", /* hides the built-in one */
                                                      .params = params,
                                                      .state_size = sizeof(bool),
                                                      .open = open_tracked,
                                                      .run = run_tracked,
                                                      .close = close_tracked,
                                                      .free_local = free_tracked});
    const transcript result = run_pipeline(pipeline, (fdl_options){.workers = 4});
    ck_assert_int_eq(result.status, _i ? FDL_ERROR_DATA : FDL_END);
    ck_assert_int_eq(opened, _i ? 2 : 3);
    ck_assert_int_eq(closed, opened);
    ck_assert(_i ? locals_made == 0 : locals_made >= 3 && locals_made <= 12);
    ck_assert_int_eq(locals_freed, locals_made);
    fdl_pipeline_free(pipeline);
}
END_TEST

static fdl_status write_twice(void *context, fdl_sample *sample, fdl_error *error)
{
    const int column = fdl_sample_column(sample, "pair");
    int32_t *first = fdl_sample_write(sample, column, NULL);
    first[0] = 1;
    first[1] = 2;
    int32_t *swapped = fdl_sample_write(sample, column, NULL);
    swapped[0] = first[1];
    swapped[1] = first[0];
    return FDL_OK;
}

START_TEST(a_second_write_leaves_the_first_readable)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 1}]");
    fdl_pipeline_add_map(pipeline, &(fdl_callback){0, write_twice, NULL,
                                                   &(fdl_column){"pair", FDL_INT32, 1, {2}}, 1});
    fdl_pipeline_parse(pipeline, _i ? "[batch: {size: 1}]" : "[select: {columns: pair}]");
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){0});
    fdl_batch *batch = next_batch(iterator);
    const int32_t *pair = fdl_batch_column(batch, "pair")->data;
    ck_assert(pair[0] == 2 && pair[1] == 1);
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
}
END_TEST

/* Like an environment that makes its next sample of the trainer's answer to the last. */
static fdl_status read_when_answered(void *answers, fdl_sample *sample, fdl_error *error)
{
    while (*(atomic_int *)answers < fdl_sample_index(sample) && !fdl_sample_cancelled(sample))
        sched_yield();
    return FDL_OK;
}

START_TEST(a_stream_that_waits_holds_no_sample_back)
{
    atomic_int answers = 0;
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_source(pipeline, FDL_VARIES, &(fdl_callback){0, read_when_answered, &answers});
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){.workers = _i ? 2 : FDL_INLINE});
    for (; answers < 200; answers++) {
        fdl_batch *batch = next_batch(iterator);
        ck_assert_int_eq(fdl_batch_step(batch), answers);
        fdl_batch_release(batch);
    }
    fdl_iterator_close(iterator);
}
END_TEST

/* A thousand empty records, and then large ones. */
static fdl_status read_growing(void *context, fdl_sample *sample, fdl_error *error)
{
    const size_t size = fdl_sample_index(sample) < 1000 ? 0 : 100000;
    char *bytes = fdl_sample_write_string(sample, fdl_sample_column(sample, "bytes"), size);
    memset(bytes, 1, size);
    return FDL_OK;
}

START_TEST(samples_that_suddenly_grow_stay_near_the_budget)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_source(
        pipeline, 3000,
        &(fdl_callback){0, read_growing, NULL, &(fdl_column){"bytes", FDL_BYTES}, 1});
    fdl_iterator *iterator =
        open_pipeline(pipeline, (fdl_options){.workers = 1, .memory = 4 << 20});
    ck_assert_int_eq(drain(iterator).samples, 3000);
    fdl_report *report = report_of(iterator);
    ck_assert_uint_lt(report->memory_peak, 40 << 20);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(a_descriptor_that_cannot_work_is_refused)
{
    const fdl_param stray[] = {{"size", .type = FDL_PARAM_INT, .offset = 4}, {0}};
    const fdl_descriptor descriptors[] = {
        {.name = "own", .kind = FDL_SOURCE, .open = open_tracked, .state_size = 1},
        {.name = "own", .kind = FDL_SHARD_OPERATOR},
        {.name = "own", .run = run_tracked, .params = stray, .state_size = 8},
    };
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 1}]");
    fdl_pipeline_register(pipeline, &descriptors[_i]);
    expect_failure(pipeline, FDL_ERROR_USAGE, (const char *[]){"run", "execute", "'size'"}[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, arrays_give_their_rows);
    tcase_add_loop_test(tests, a_stream_or_serial_source_is_called_in_order, 0, 2);
    tcase_add_loop_test(tests, a_second_write_leaves_the_first_readable, 0, 2);
    tcase_add_loop_test(tests, a_stream_that_waits_holds_no_sample_back, 0, 2);
    tcase_add_test(tests, samples_that_suddenly_grow_stay_near_the_budget);
    tcase_add_loop_test(tests, a_descriptor_that_cannot_work_is_refused, 0, 3);
    tcase_add_test(tests, an_empty_stream_is_an_error);
    tcase_add_test(tests, a_map_after_batch_gets_whole_batches);
    tcase_add_loop_test(tests, a_callbacks_mistake_is_named_and_never_skipped, 0,
                        FDL_LENGTH(mistakes));
    tcase_add_loop_test(tests, an_operator_is_closed_and_its_locals_are_freed, 0, 2);
}
