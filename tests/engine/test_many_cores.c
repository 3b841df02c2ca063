/* What lets a run use many cores. The linker makes this machine seem to have 64, and counts the
 * library's threads and locks. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base.h"
#include "core/cpu.h"
#include "core/thread.h"
#include "support/operators.h"
#include "support/wrap.h"

enum {
    CORES = 64,
};

static atomic_long threads, locks;
static atomic_long thread_limit; /* 0 for none */

WRAP(int, fdl_cpu_share, (int local_world))
{
    return CORES;
}

WRAP(int, fdl_thread_create, (pthread_t * id, void *(*run)(void *), void *argument))
{
    if (++threads > thread_limit && thread_limit > 0)
        return EAGAIN;
    const int result = __real_fdl_thread_create(id, run, argument);
    if (thread_limit > 0)
        usleep(10000); /* the new thread has time to start others */
    return result;
}

WRAP(int, pthread_mutex_lock, (pthread_mutex_t * mutex))
{
    locks++;
    return __real_pthread_mutex_lock(mutex);
}

START_TEST(threads_are_started_as_they_are_needed_unless_their_number_is_given)
{
    const char *const text = "[range: {count: 2}, draw, batch: {size: 2}]";
    const uint64_t digest = digest_of(test_pipeline(text), (fdl_options){.no_fuse = true});
    ck_assert_int_le(threads, 3L * 4); /* at most one for each claim, and one more, in each stage */
    threads = 0;
    ck_assert(digest_of(test_pipeline(text), (fdl_options){.no_fuse = true, .workers = 9}) ==
              digest);
    ck_assert_int_eq(threads, 3L * 9);
}
END_TEST

static bool all_have_come(void *inside)
{
    return *(atomic_int *)inside >= CORES;
}

static fdl_status wait_for_the_others(void *inside, fdl_sample *sample, fdl_error *error)
{
    ++*(atomic_int *)inside;
    wait_until(all_have_come, inside);
    return FDL_OK;
}

START_TEST(a_stage_whose_samples_all_block_gets_all_its_workers)
{
    atomic_int inside = 0;
    fdl_pipeline *pipeline = test_pipeline("[range: {count: 200}]");
    add_map(pipeline, wait_for_the_others, &inside);
    ck_assert_int_eq(run_pipeline(pipeline, (fdl_options){0}).samples, 200);
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(a_run_goes_on_with_the_threads_that_the_system_allows)
{
    const char *const text = "[range: {count: 100}, draw, stall, batch: {size: 10}]";
    const uint64_t digest = digest_of(test_pipeline(text), (fdl_options){.workers = FDL_INLINE});
    thread_limit = 4; /* one for each stage */
    ck_assert(digest_of(test_pipeline(text), (fdl_options){.no_fuse = true}) == digest);
    ck_assert_int_gt(threads, 4);
    thread_limit = 0;
}
END_TEST

static atomic_int slow_readers;

static fdl_status read_slowly_after_the_first(void *state, fdl_sample *sample, fdl_error *error)
{
    return fdl_sample_index(sample) == 0 ? FDL_OK
                                         : wait_for_the_others(&slow_readers, sample, error);
}

/* As on a slow disk, no flag says that the operator blocks. */
START_TEST(a_stage_with_one_chunk_ready_is_still_behind)
{
    static const fdl_descriptor disk = {
        .size = sizeof disk, .name = "disk", .run = read_slowly_after_the_first};
    fdl_pipeline *pipeline = test_pipeline("[range: {count: 2000}, disk]");
    fdl_pipeline_register(pipeline, &disk);
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){0});
    fdl_batch *batch = NULL;
    fdl_iterator_next_within(iterator, 0, &batch, NULL);
    fdl_batch_release(batch);
    wait_until(all_have_come, &slow_readers);
    ck_assert_int_eq(threads, CORES);
    fdl_iterator_close(iterator);
}
END_TEST

static fdl_stage_report last_stage_of(fdl_iterator *iterator)
{
    fdl_report *report = report_of(iterator);
    const fdl_stage_report stage = *report->stages[report->stage_count - 1];
    fdl_report_free(report);
    return stage;
}

static bool connector_is_full(void *iterator)
{
    const fdl_stage_report stage = last_stage_of(iterator);
    return stage.filled >= stage.connector;
}

typedef struct turn {
    const atomic_long *allowed;
    int64_t index;
} turn;

static bool is_allowed(void *context)
{
    const turn *self = context;
    return self->index < *self->allowed;
}

static fdl_status wait_until_allowed(void *allowed, fdl_sample *sample, fdl_error *error)
{
    usleep(1000); /* so that each claim has one batch */
    const fdl_tensor index = fdl_sample_read(sample, fdl_sample_column(sample, "index"));
    wait_until(is_allowed, &(turn){allowed, *(const int64_t *)index.data});
    return FDL_OK;
}

static void take_one_by_one(fdl_iterator *iterator, atomic_long *allowed, int count)
{
    for (int i = 0; i < count; i++) {
        ++*allowed;
        fdl_batch_release(next_batch(iterator));
    }
}

START_TEST(a_default_connector_grows_only_if_it_was_full_and_then_ran_dry)
{
    atomic_long allowed = 0;
    fdl_pipeline *pipeline = test_pipeline("[range: {count: 100}, batch: {size: 1}]");
    add_map(pipeline, wait_until_allowed, &allowed);
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){.workers = 8});
    const int usual = last_stage_of(iterator).connector;
    take_one_by_one(iterator, &allowed, 10);
    ck_assert_int_eq(last_stage_of(iterator).connector, usual);

    allowed += usual;
    wait_until(connector_is_full, iterator);
    for (int i = 0; i < usual; i++)
        fdl_batch_release(next_batch(iterator));
    take_one_by_one(iterator, &allowed, 1);
    ck_assert_int_gt(last_stage_of(iterator).connector, usual);
    allowed = 100;
    fdl_iterator_close(iterator);
}
END_TEST

/* Whatever the cache's size, since a large dataset has the most hits. */
START_TEST(no_lock_is_taken_for_each_sample)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline("[range: {count: 1e9}, take: {count: 2000}, stall, cache, shuffle, "
                      "batch: {size: 1000}]"),
        (fdl_options){.workers = FDL_INLINE, .epochs = 11});
    fdl_batch_release(next_batch(iterator));
    fdl_batch_release(next_batch(iterator));
    locks = 0;
    const int64_t samples = drain(iterator).samples;
    ck_assert_int_lt(locks, samples / 2);
    ck_assert_int_eq(counter_of(iterator, 3, "hits"), samples);
    ck_assert_int_eq(counter_of(iterator, 3, "misses"), 2000);
    fdl_iterator_close(iterator);
}
END_TEST

#define QUICK_PIPELINE "[range: {count: 30000, on_error: skip}, reject: {every: 1009}]"

static int64_t next_index(fdl_iterator *iterator)
{
    fdl_batch *batch = NULL;
    if (fdl_iterator_next(iterator, &batch, NULL) != FDL_OK)
        return -1;
    const int64_t index = *(const int64_t *)fdl_batch_column(batch, "index")->data;
    fdl_batch_release(batch);
    return index;
}

START_TEST(a_quick_caller_gets_exact_reports_and_states)
{
    fdl_iterator *iterator = open_pipeline(test_pipeline(QUICK_PIPELINE), (fdl_options){0});
    int64_t steps = 0;
    for (int64_t index = 1; index < 30000; index++) {
        if (index % 1009 == 0)
            continue;
        const int64_t got = next_index(iterator);
        if (got != index)
            ck_abort_msg("got %d, not %d", (int)got, (int)index);
        if (++steps % 2999 != 0)
            continue;
        char *state = NULL;
        ck_assert_int_eq(fdl_iterator_state(iterator, NULL, &state, NULL), FDL_OK);
        fdl_iterator *resumed =
            open_pipeline(test_pipeline(QUICK_PIPELINE),
                          (fdl_options){.resume_state = state, .workers = FDL_INLINE});
        ck_assert_int_eq(next_index(resumed), index + 1 + ((index + 1) % 1009 == 0));
        fdl_iterator_close(resumed);
        free(state);
        fdl_report *report = report_of(iterator);
        ck_assert_int_eq(report->steps, steps);
        ck_assert_int_eq(report->skipped, index / 1009 + 1);
        fdl_report_free(report);
    }
    ck_assert_int_eq(next_index(iterator), -1);
    fdl_iterator_close(iterator);
}
END_TEST

typedef struct callers {
    fdl_iterator *iterator;
    atomic_char taken[30000];
} callers;

static void *take_all(void *argument)
{
    callers *all = argument;
    for (int64_t index = 0; (index = next_index(all->iterator)) >= 0;) {
        all->taken[index]++;
        if (index % 500 == 0)
            fdl_report_free(report_of(all->iterator));
    }
    return NULL;
}

START_TEST(quick_callers_share_the_samples)
{
    static callers all;
    all.iterator = open_pipeline(test_pipeline(QUICK_PIPELINE), (fdl_options){.workers = 2});
    fdl_threads_run(take_all, &all, 3);
    fdl_iterator_close(all.iterator);
    int wrong = 0;
    for (size_t index = 0; index < FDL_LENGTH(all.taken); index++)
        wrong += all.taken[index] != (index % 1009 != 0);
    ck_assert_int_eq(wrong, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, threads_are_started_as_they_are_needed_unless_their_number_is_given);
    tcase_add_test(tests, a_stage_whose_samples_all_block_gets_all_its_workers);
    tcase_add_test(tests, a_run_goes_on_with_the_threads_that_the_system_allows);
    tcase_add_test(tests, a_stage_with_one_chunk_ready_is_still_behind);
    tcase_add_test(tests, a_default_connector_grows_only_if_it_was_full_and_then_ran_dry);
    tcase_add_test(tests, no_lock_is_taken_for_each_sample);
    tcase_add_test(tests, a_quick_caller_gets_exact_reports_and_states);
    tcase_add_test(tests, quick_callers_share_the_samples);
}
