/* Waiting, cancelling, and how far workers may run ahead. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support/operators.h"

/* Holds every sample until it is opened. */
typedef struct gate {
    atomic_int waiting, wanted;
    atomic_bool open;
} gate;

static fdl_status wait_at_gate(void *context, fdl_sample *sample, fdl_error *error)
{
    gate *self = context;
    self->waiting++;
    while (!self->open && !fdl_sample_cancelled(sample))
        usleep(200);
    self->waiting--;
    return fdl_sample_cancelled(sample) ? FDL_CANCELLED : FDL_OK;
}

static bool enough_are_waiting(void *context)
{
    const gate *self = context;
    return self->waiting >= self->wanted;
}

static fdl_iterator *open_gated(gate *self, fdl_options options)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 100}]");
    add_map(pipeline, wait_at_gate, self);
    return open_pipeline(pipeline, options);
}

static void expect_timeout(fdl_iterator *iterator, double seconds)
{
    fdl_batch *batch = NULL;
    ck_assert_int_eq(fdl_iterator_next_within(iterator, seconds, &batch, NULL), FDL_TIMEOUT);
    ck_assert_ptr_null(batch);
}

START_TEST(a_timeout_loses_nothing)
{
    gate self = {0};
    fdl_iterator *iterator = open_gated(&self, (fdl_options){0});
    expect_timeout(iterator, 0);
    expect_timeout(iterator, 0.01);
    self.open = true;
    const transcript result = drain(iterator);
    ck_assert_int_eq(result.samples, 100);
    ck_assert_mem_eq(result.indices, "0|1|2|", 6);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(an_inline_iterator_gets_on_between_timeouts)
{
    fdl_iterator *iterator =
        open_pipeline(pipeline_of("[range: {count: 5}, delay: {wait_us: 2000}, batch: {size: 5}]"),
                      (fdl_options){.workers = FDL_INLINE});
    fdl_batch *batch = NULL;
    int timeouts = 0;
    while (fdl_iterator_next_within(iterator, 0, &batch, NULL) == FDL_TIMEOUT)
        timeouts++;
    ck_assert_int_ge(timeouts, 4);
    ck_assert_int_eq(fdl_batch_size(batch), 5);
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
}
END_TEST

static void *drain_in_thread(void *iterator)
{
    const transcript result = drain(iterator);
    return (void *)(intptr_t)(result.status == FDL_END ? result.samples : -(int)result.status);
}

START_TEST(cancel_wakes_a_waiting_caller)
{
    gate self = {.wanted = 1};
    fdl_iterator *iterator = open_gated(&self, (fdl_options){.workers = _i ? 2 : FDL_INLINE});
    pthread_t caller;
    void *result = NULL;
    ck_assert_int_eq(pthread_create(&caller, NULL, drain_in_thread, iterator), 0);
    wait_until(enough_are_waiting, &self);
    fdl_iterator_cancel(iterator);
    pthread_join(caller, &result);
    ck_assert_int_eq((intptr_t)result, -FDL_CANCELLED);
    ck_assert_int_eq(drain(iterator).status, FDL_CANCELLED);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(closing_does_not_sit_out_a_long_delay)
{
    fdl_iterator *iterator = open_pipeline(
        pipeline_of("[range: {count: 9}, delay: {wait_us: 3e9, work_us: 3e9}]"), (fdl_options){0});
    expect_timeout(iterator, 0.01);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(several_callers_share_the_batches)
{
    fdl_iterator *iterator =
        open_pipeline(test_pipeline("[range: {count: 3000}, stall, batch: {size: 3}]"),
                      (fdl_options){.workers = _i ? 2 : FDL_INLINE, .no_fuse = true});
    pthread_t callers[4];
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, drain_in_thread, iterator), 0);
    intptr_t total = 0;
    for (int i = 0; i < 4; i++) {
        void *samples = NULL;
        pthread_join(callers[i], &samples);
        total += (intptr_t)samples;
    }
    ck_assert_int_eq(total, 3000);
    fdl_iterator_close(iterator);
}
END_TEST

/* Returns the batch's epoch, or else the negated status. */
static void *take_one(void *iterator)
{
    fdl_batch *batch = NULL;
    const fdl_status status = fdl_iterator_next(iterator, &batch, NULL);
    const intptr_t result = status == FDL_OK ? fdl_batch_epoch(batch) : -(int)status;
    fdl_batch_release(batch);
    return (void *)result;
}

START_TEST(a_caller_that_waits_behind_the_first_epochs_end_gets_the_second)
{
    fdl_iterator *iterator =
        open_pipeline(pipeline_of("[range: {count: 1}, delay: {wait_us: 3000}, batch: {size: 1}]"),
                      (fdl_options){.epochs = FDL_ENDLESS,
                                    .epoch_ends = true,
                                    .workers = _i ? 2 : FDL_INLINE,
                                    .no_fuse = true});
    pthread_t callers[3];
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, take_one, iterator), 0);
    int first = 0, ends = 0, second = 0;
    for (int i = 0; i < 3; i++) {
        void *result = NULL;
        pthread_join(callers[i], &result);
        first += (intptr_t)result == 0;
        ends += (intptr_t)result == -FDL_END_OF_EPOCH;
        second += (intptr_t)result == 1;
    }
    ck_assert(first == 1 && ends == 1 && second == 1);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(new_workers_join_a_blocked_stage_behind_a_connector_of_one)
{
    gate self = {.wanted = 1};
    fdl_iterator *iterator = open_gated(&self, (fdl_options){.workers = 1, .connector = 1});
    expect_timeout(iterator, 0);
    wait_until(enough_are_waiting, &self);
    ck_assert_int_eq(add_request(iterator, 1, FDL_SET_WORKERS, 12), FDL_OK);
    self.wanted = 12;
    wait_until(enough_are_waiting, &self);
    ck_assert_int_eq(add_request(iterator, 1, FDL_SET_WORKERS, 1), FDL_OK);
    self.open = true;
    ck_assert_int_eq(drain(iterator).samples, 100);
    fdl_iterator_close(iterator);
}
END_TEST

/* Each of these samples is larger than a chunk may be, so a chunk holds one. */
#define BIG_SAMPLES "[pictures: {count: 400}, center_crop: {size: 1000}%s]"
#define BIG_SIZE ((size_t)1000 * 1000 * 3)

typedef struct progress {
    fdl_iterator *iterator;
    int64_t wanted;
} progress;

static bool has_read_enough(void *context)
{
    const progress *self = context;
    return records_read(self->iterator) >= self->wanted;
}

static void expect_to_settle_at(fdl_iterator *iterator, int64_t records)
{
    wait_until(has_read_enough, &(progress){iterator, records});
    usleep(30000);
    ck_assert_int_eq(records_read(iterator), records);
}

START_TEST(a_connector_bounds_what_is_read_ahead_and_can_be_resized)
{
    fdl_iterator *iterator =
        open_pipeline(test_pipeline(BIG_SAMPLES, ""), (fdl_options){.workers = 1, .connector = 3});
    fdl_batch_release(next_batch(iterator));
    expect_to_settle_at(iterator, 1 + 3);
    add_request(iterator, 0, FDL_SET_CONNECTOR, 6);
    expect_to_settle_at(iterator, 1 + 6);
    add_request(iterator, 0, FDL_SET_CONNECTOR, 1);
    for (int i = 0; i < 6; i++)
        fdl_batch_release(next_batch(iterator));
    expect_to_settle_at(iterator, 7 + 1);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(the_budget_bounds_memory_and_kept_batches_do_not_count)
{
    const size_t budget = 16 << 20, batch_size = _i ? 2 : 1;
    fdl_iterator *iterator = open_pipeline(
        test_pipeline(BIG_SAMPLES, _i ? ", batch: {size: 2}" : ""),
        (fdl_options){.workers = 2, .connector = 1000, .memory = budget, .no_fuse = _i == 2});
    fdl_batch *kept[12];
    for (int i = 0; i < 12; i++) {
        kept[i] = next_batch(iterator);
        usleep(10000);
    }
    fdl_report *report = report_of(iterator);
    const size_t workers = 2 * (size_t)report->stage_count;
    ck_assert_uint_ge(report->memory_peak, BIG_SIZE);
    ck_assert_uint_le(report->memory_peak, budget + (workers + batch_size) * (BIG_SIZE + 1000));
    fdl_report_free(report);
    fdl_iterator_close(iterator);
    for (int i = 0; i < 12; i++)
        fdl_batch_release(kept[i]);
}
END_TEST

START_TEST(the_report_counts_each_operators_inputs_and_time)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline(
            "[range: {count: 20, on_error: skip}, reject: {every: 4}, delay: {work_us: 1000}]"),
        (fdl_options){0});
    drain(iterator);
    fdl_report *report = report_of(iterator);
    ck_assert_int_eq(report->operators[1]->samples, 20);
    ck_assert_int_eq(report->operators[2]->samples, 15);
    ck_assert_double_ge(report->stages[0]->cpu_seconds, 0.015);
    ck_assert_double_gt(report->operators[2]->seconds, 0);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_timeout_loses_nothing);
    tcase_add_test(tests, an_inline_iterator_gets_on_between_timeouts);
    tcase_add_loop_test(tests, cancel_wakes_a_waiting_caller, 0, 2);
    tcase_add_test(tests, closing_does_not_sit_out_a_long_delay);
    tcase_add_loop_test(tests, several_callers_share_the_batches, 0, 2);
    tcase_add_loop_test(tests, a_caller_that_waits_behind_the_first_epochs_end_gets_the_second, 0,
                        2);
    tcase_add_test(tests, new_workers_join_a_blocked_stage_behind_a_connector_of_one);
    tcase_add_test(tests, a_connector_bounds_what_is_read_ahead_and_can_be_resized);
    tcase_add_loop_test(tests, the_budget_bounds_memory_and_kept_batches_do_not_count, 0, 3);
    tcase_add_test(tests, the_report_counts_each_operators_inputs_and_time);
}
