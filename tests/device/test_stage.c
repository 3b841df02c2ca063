/* The device executor. The linker sends its calls through here, so that a test can count them, and
 * can make the device seem slow. */
#include <stdatomic.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/thread.h"
#include "device/image/render.h"
#include "device/posing.h"
#include "support/device.h"
#include "support/operators.h"
#include "support/wrap.h"

#define IMAGES "pictures: {count: 203, varied: true}, shuffle, to_device, center_crop: {size: 6}, "

static atomic_int submitted, completed, threads_started, uploading;
static atomic_bool stalled;  /* no job gets ready, unless the scheduler waits for it without end */
static atomic_bool erratic;  /* jobs get ready in any order */
static atomic_bool pairing;  /* the first upload waits until a second one has begun */
static atomic_bool refusing; /* each job fails */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(fdl_status, fdl_render_submit, (fdl_render_job * job, fdl_error *error))
{
    const fdl_status status = __real_fdl_render_submit(job, error);
    submitted++;
    return status;
}

WRAP(bool, fdl_render_wait, (const fdl_render_job *job, int64_t deadline))
{
    if (deadline == INT64_MAX || !(stalled || (erratic && deadline / 1000 % 4 != 1)))
        return __real_fdl_render_wait(job, deadline);
    const struct timespec until = fdl_timespec(deadline);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    return false;
}

WRAP(fdl_status, fdl_render_complete, (fdl_render_job * job, fdl_error *error))
{
    completed++;
    return refusing ? fdl_fail(error, FDL_ERROR_SYSTEM, "the device is gone")
                    : __real_fdl_render_complete(job, error);
}

/* The kernels of a batch that stays on the device always seem to need a little longer. */
WRAP(fdl_status, fdl_rendered_wait, (const fdl_value *batch, fdl_error *error))
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return __real_fdl_rendered_wait(batch, error);
}

WRAP(int, fdl_thread_create, (pthread_t * id, void *(*run)(void *), void *argument))
{
    threads_started++;
    return __real_fdl_thread_create(id, run, argument);
}

static bool two_are_uploading(void *context)
{
    return uploading >= 2;
}

/* A worker calls this when it has copied a batch to pinned memory, and still has that memory. */
WRAP(cl_int, clEnqueueWriteBuffer,
     (cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
      const void *data, cl_uint count, const cl_event *after, cl_event *event))
{
    uploading++;
    if (pairing)
        wait_until(two_are_uploading, NULL);
    return __real_clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, data, count, after,
                                       event);
}
/* NOLINTEND(bugprone-macro-parentheses) */

static fdl_iterator *open_on_workers(const char *yaml, fdl_options options)
{
    pose_as_gpu();
    const char *device = test_device();
    if (device_is_simulated())
        skip_test("Oclgrind runs kernels on one thread only");
    return open_on(device, yaml, options);
}

static void assert_times_out(fdl_iterator *iterator)
{
    fdl_batch *batch = NULL;
    ck_assert_int_eq(fdl_iterator_next_within(iterator, 0.02, &batch, NULL), FDL_TIMEOUT);
}

static void assert_as_on_the_host(fdl_iterator *iterator, const char *yaml)
{
    fdl_iterator *host = open_on("host", yaml, (fdl_options){0});
    const transcript wanted = drain(host), got = drain(iterator);
    ck_assert_msg(got.status == FDL_END, "%s", got.error.message);
    ck_assert_int_eq(got.steps, wanted.steps);
    ck_assert(got.digest == wanted.digest);
    fdl_iterator_close(host);
    fdl_iterator_close(iterator);
}

static bool executor_is_full(void *context)
{
    return submitted > FDL_CONCURRENT_RENDER_JOBS;
}

START_TEST(one_worker_keeps_a_bounded_number_of_batches_in_flight)
{
    const char *yaml = "pictures: {count: 3000, varied: true}, to_device, center_crop: {size: 6}, "
                       "batch: {size: 257}"; /* more than a claim, so a chunk is one batch */
    stalled = true;
    fdl_iterator *iterator = open_on_workers(yaml, (fdl_options){.workers = 1});
    assert_times_out(iterator);
    wait_until(executor_is_full, NULL);
    assert_times_out(iterator);
    ck_assert_int_eq(submitted, FDL_CONCURRENT_RENDER_JOBS + 1);
    ck_assert_int_eq(completed, 0);
    stalled = false;
    assert_as_on_the_host(iterator, yaml);
}
END_TEST

START_TEST(workers_upload_at_the_same_time)
{
    const char *yaml = IMAGES "batch: {size: 4}";
    pairing = true;
    assert_as_on_the_host(open_on_workers(yaml, (fdl_options){.workers = 2}), yaml);
}
END_TEST

START_TEST(batches_keep_their_order_however_they_complete)
{
    static const char *const pipelines[] = {
        IMAGES "batch: {size: 1}",
        IMAGES "batch: {size: 7, drop_last: true}",
        IMAGES "batch: {size: 64}, take: {count: 3}",
        ("pictures: {count: 99, varied: true, on_error: skip}, reject: {every: 2}, to_device, "
         "center_crop: {size: 6}, batch: {size: 1}"),
    };
    const char *yaml = pipelines[_i % FDL_LENGTH(pipelines)];
    erratic = true;
    const fdl_options options = {.workers = (int)random_between(1, 6),
                                 .connector = (int)random_between(1, 3),
                                 .memory = _i % 3 == 0 ? 1 << 10 : 0};
    assert_as_on_the_host(open_on_workers(yaml, options), yaml);
}
END_TEST

static bool any_is_submitted(void *context)
{
    return submitted > 0;
}

START_TEST(closing_completes_the_batches_in_flight)
{
    stalled = true;
    fdl_iterator *iterator =
        open_on_workers(IMAGES "batch: {size: 4}", (fdl_options){.workers = _i ? 3 : FDL_INLINE});
    while (!any_is_submitted(NULL))
        assert_times_out(iterator);
    fdl_iterator_close(iterator);
    ck_assert_int_eq(completed, submitted);
}
END_TEST

START_TEST(an_inline_iterator_starts_no_thread_and_goes_on_after_a_timeout)
{
    const char *yaml = "pictures: {count: 9, varied: true}, to_device, center_crop: {size: 6}, "
                       "batch: {size: 4}";
    stalled = true;
    fdl_iterator *iterator = open_on(test_device(), yaml, (fdl_options){.workers = FDL_INLINE});
    while (!any_is_submitted(NULL))
        assert_times_out(iterator);
    stalled = false;
    const transcript got = drain(iterator);
    fdl_iterator_close(iterator);
    ck_assert_int_eq(got.samples, 18);
    ck_assert_int_eq(threads_started, 0);
}
END_TEST

/* It takes what is ready, so that the stage has the capacity to fill the device. */
static bool blames_device(void *iterator)
{
    fdl_batch *batch = NULL;
    if (fdl_iterator_next_within(iterator, 0.02, &batch, NULL) == FDL_OK)
        fdl_batch_wait(batch, NULL);
    fdl_batch_release(batch);
    fdl_report *report = report_of(iterator);
    const bool blamed = strstr(report->bottleneck, "The device is the limit: stage 1 (batch)");
    fdl_report_free(report);
    return blamed;
}

START_TEST(the_report_names_a_slow_device)
{
    fdl_iterator *iterator = open_on_workers(IMAGES "batch: {size: 4}",
                                             (fdl_options){.workers = 2, .epochs = FDL_ENDLESS});
    for (int step = 0; step < 3; step++)
        fdl_batch_release(next_batch(iterator));
    stalled = true;
    wait_until(blames_device, iterator);
    fdl_report *report = report_of(iterator);
    ck_assert(report->stages[1]->blocked_seconds > report->stages[1]->cpu_seconds);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(waiting_for_a_batch_on_the_device_is_not_the_trainers_time)
{
    fdl_iterator *iterator =
        open_on_workers(IMAGES "batch: {size: 4}", (fdl_options){.workers = _i ? 2 : FDL_INLINE,
                                                                 .epochs = FDL_ENDLESS,
                                                                 .device_batches = true});
    wait_until(blames_device, iterator);
    fdl_report *report = report_of(iterator);
    ck_assert(report->wait_seconds >= 0.02 * (double)(report->steps - 1));
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(a_job_that_fails_ends_the_run)
{
    refusing = true;
    fdl_iterator *iterator =
        open_on_workers(IMAGES "batch: {size: 4}", (fdl_options){.workers = 2});
    ck_assert_int_eq(drain(iterator).status, FDL_ERROR_SYSTEM);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(operators_that_do_not_run_count_their_inputs)
{
    fdl_iterator *iterator = open_on(
        "host", "pictures: {count: 9}, partition, to_device, batch: {size: 4}", (fdl_options){0});
    ck_assert_int_eq(drain(iterator).samples, 18);
    fdl_report *report = report_of(iterator);
    for (int id = 0; id < report->operator_count; id++)
        ck_assert_int_eq(report->operators[id]->samples, 18);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, one_worker_keeps_a_bounded_number_of_batches_in_flight);
    tcase_add_test(tests, workers_upload_at_the_same_time);
    tcase_add_loop_test(tests, batches_keep_their_order_however_they_complete, 0, 12);
    tcase_add_loop_test(tests, closing_completes_the_batches_in_flight, 0, 2);
    tcase_add_test(tests, an_inline_iterator_starts_no_thread_and_goes_on_after_a_timeout);
    tcase_add_test(tests, the_report_names_a_slow_device);
    tcase_add_loop_test(tests, waiting_for_a_batch_on_the_device_is_not_the_trainers_time, 0, 2);
    tcase_add_test(tests, a_job_that_fails_ends_the_run);
    tcase_add_test(tests, operators_that_do_not_run_count_their_inputs);
}
