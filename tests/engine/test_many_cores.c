/* What lets a run use many cores. The linker makes this machine seem to have 64, and counts the
 * library's threads and locks. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/cpu.h"
#include "core/thread.h"
#include "support/operators.h"
#include "support/wrap.h"

enum {
    CORES = 64,
};

static atomic_long threads, locks;

WRAP(int, fdl_cpu_share, (int local_world))
{
    return CORES;
}

WRAP(int, fdl_thread_create, (pthread_t * id, void *(*run)(void *), void *argument))
{
    threads++;
    return __real_fdl_thread_create(id, run, argument);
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
    tcase_add_test(tests, no_lock_is_taken_for_each_sample);
    tcase_add_test(tests, a_quick_caller_gets_exact_reports_and_states);
    tcase_add_test(tests, quick_callers_share_the_samples);
}
