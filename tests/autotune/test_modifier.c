#include <limits.h>

#include "support/operators.h"
#include "support/storm.h"

#define TWO_STAGES "[range: {count: 100}, stall, delay: {wait_us: 1}, batch: {size: 4}]"

static void assert_settings(fdl_iterator *iterator, int stage, int workers, int connector)
{
    fdl_report *report = report_of(iterator);
    ck_assert_int_eq(report->stages[stage]->workers, workers);
    ck_assert_int_eq(report->stages[stage]->connector, connector);
    fdl_report_free(report);
}

static fdl_status multiply_both(const fdl_request *request, fdl_stage_settings *settings,
                                fdl_error *error)
{
    settings->workers *= request->value;
    settings->connector *= request->value;
    return request->context ? fdl_fail(error, FDL_ERROR_DATA, "told to") : FDL_OK;
}

static fdl_status multiply(fdl_iterator *iterator, int factor, void *fails)
{
    return fdl_iterator_add_request(
        iterator, 2, &(fdl_request){0, FDL_OWN_REQUEST, factor, multiply_both, fails}, NULL);
}

START_TEST(a_request_changes_the_stage_of_its_operator)
{
    fdl_iterator *iterator =
        open_pipeline(test_pipeline(TWO_STAGES), (fdl_options){.workers = 2, .connector = 3});
    if (_i)
        fdl_batch_release(next_batch(iterator));
    ck_assert_int_eq(add_request(iterator, 1, FDL_ADD_WORKERS, 3), FDL_OK);
    ck_assert_int_eq(add_request(iterator, 0, FDL_ADD_WORKERS, -1), FDL_OK);
    ck_assert_int_eq(add_request(iterator, 3, FDL_SET_WORKERS, 7), FDL_OK);
    ck_assert_int_eq(add_request(iterator, 2, FDL_SET_CONNECTOR, 1), FDL_OK);
    ck_assert_int_eq(multiply(iterator, 2, NULL), FDL_OK);
    ck_assert_int_eq(add_request(iterator, 0, FDL_ADD_WORKERS, -4), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, 0, FDL_ADD_WORKERS, INT_MAX), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, 0, FDL_OWN_REQUEST, 1), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, 0, (fdl_request_kind)9, 1), FDL_ERROR_USAGE);
    assert_settings(iterator, 0, 4, 3);
    assert_settings(iterator, 1, 14, 2);
    ck_assert_int_eq(drain(iterator).samples, 100 - 4 * _i);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(bad_changes_are_refused)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline("[pictures: {count: 9, stream: true}, stall]"), (fdl_options){0});
    ck_assert_int_eq(add_request(iterator, 0, FDL_SET_WORKERS, 2), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, 1, FDL_SET_WORKERS, 0), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, 2, FDL_SET_WORKERS, 1), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, 1, FDL_SET_CONNECTOR, 0), FDL_ERROR_USAGE);
    ck_assert_int_eq(add_request(iterator, -1, FDL_SET_CONNECTOR, 1), FDL_ERROR_USAGE);
    ck_assert_int_eq(drain(iterator).samples, 9);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(a_request_of_ones_own_that_goes_wrong_stops_the_pipeline)
{
    fdl_iterator *iterator = open_pipeline(test_pipeline(TWO_STAGES), (fdl_options){0});
    multiply(iterator, _i, _i ? iterator : NULL);
    assert_contains(drain(iterator).error.message, _i ? "delay: told to" : "workers, not 0");
    fdl_iterator_close(iterator);
}
END_TEST

static fdl_status flood(void *iterator, const fdl_moment *at, fdl_error *error)
{
    for (int i = 0; i < FDL_REQUEST_QUEUE; i++)
        ck_assert_int_eq(add_request(iterator, 0, FDL_ADD_WORKERS, 1), FDL_OK);
    ck_assert_int_eq(fdl_iterator_add_request(iterator, 0, &(fdl_request){.value = 1}, error),
                     FDL_ERROR_USAGE);
    assert_contains(error->message, "the queue of operator 0 is full");
    return add_request(iterator, 1, FDL_SET_CONNECTOR, 9);
}

START_TEST(requests_wait_for_a_hook_until_their_queue_is_full)
{
    fdl_iterator *iterator = open_pipeline(test_pipeline(TWO_STAGES), (fdl_options){.workers = 1});
    fdl_iterator_add_hooks(iterator, 3, &(fdl_hooks){.context = iterator, .epoch_begin = flood},
                           NULL);
    fdl_batch_release(next_batch(iterator));
    assert_settings(iterator, 0, 1 + FDL_REQUEST_QUEUE, 9);
    ck_assert_int_eq(drain(iterator).samples, 96);
    fdl_iterator_close(iterator);
}
END_TEST

static fdl_status add_several(void *iterator, const fdl_moment *at, fdl_error *error)
{
    FDL_TRY(add_request(iterator, 1, FDL_SET_WORKERS, 3));
    FDL_TRY(add_request(iterator, 0, FDL_SET_WORKERS, 8));
    return add_request(iterator, 1, FDL_ADD_WORKERS, -4);
}

START_TEST(requests_to_one_stage_keep_their_order)
{
    fdl_iterator *iterator =
        open_pipeline(test_pipeline(TWO_STAGES), (fdl_options){.workers = 1, .connector = 2});
    fdl_iterator_add_hooks(iterator, 0, &(fdl_hooks){.context = iterator, .begin = add_several},
                           NULL);
    ck_assert_int_eq(drain(iterator).status, FDL_END);
    multiply(iterator, 0, NULL); /* too late to do harm */
    ck_assert_int_eq(drain(iterator).status, FDL_END);
    assert_settings(iterator, 0, 4, 2);
    fdl_iterator_close(iterator);
}
END_TEST

static fdl_status change_in_hook(void *context, const fdl_moment *at, fdl_error *error)
{
    change_at_random(context);
    return FDL_OK;
}

START_TEST(a_storm_of_requests_beside_the_tuner_changes_no_byte)
{
    fdl_pipeline *pipeline = test_pipeline(
        "[mix: {count: 500, inputs: [[pictures: {count: 300, varied: true}, shuffle], [pictures: "
        "{count: 200, varied: true, stream: true}, shuffle_buffer: {size: 9}]]},"
        " stall, reject: {every: 11, on_error: skip}, random_resized_crop: {size: 12}, delay: "
        "{wait_us: 200}, normalize, batch: {size: 7}]");
    const transcript wanted = run_pipeline(pipeline, (fdl_options){.workers = 4, .epochs = 9});
    fdl_iterator *iterator =
        open_pipeline(pipeline, (fdl_options){.autotune = true, .no_fuse = _i, .epochs = 9});
    storm self = {iterator, .operator_count = 12, .thread_count = 3};
    fdl_iterator_add_hooks(
        iterator, 7, &(fdl_hooks){.context = &self, .step_size = 5, .step_end = change_in_hook},
        NULL);
    const transcript got = drain_in_storm(&self);
    fdl_iterator_close(iterator);
    ck_assert(got.status == FDL_END && wanted.digest == got.digest && self.accepted > 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_request_changes_the_stage_of_its_operator, 0, 2);
    tcase_add_test(tests, bad_changes_are_refused);
    tcase_add_loop_test(tests, a_request_of_ones_own_that_goes_wrong_stops_the_pipeline, 0, 2);
    tcase_add_test(tests, requests_to_one_stage_keep_their_order);
    tcase_add_test(tests, requests_wait_for_a_hook_until_their_queue_is_full);
    tcase_add_loop_test(tests, a_storm_of_requests_beside_the_tuner_changes_no_byte, 0, 2);
}
