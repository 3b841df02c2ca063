/* What an iterator leaves in its process, and what becomes of it in a child. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"
#include "support/folders.h"
#include "support/operators.h"

#define BUSY_PIPELINE "[pictures: {count: 500}, shuffle, random_flip, stall, batch: {size: 4}]"

static bool child_sees_errors_and_can_start_afresh(fdl_iterator *inherited, fdl_batch *held,
                                                   uint64_t held_digest, uint64_t run_digest)
{
    const transcript old = drain(inherited);
    transcript seen = {0};
    transcribe_batch(&seen, held);
    fdl_batch_release(held);
    fdl_iterator_cancel(inherited);
    fdl_iterator_close(inherited);

    /* The sanitizers' runtimes do not support starting threads after such a fork. */
    const fdl_options options = {.workers = SANITIZED ? FDL_INLINE : 3};
    return old.status == FDL_ERROR_USAGE && strstr(old.error.message, "fork") &&
           seen.digest == held_digest &&
           run_pipeline(test_pipeline(BUSY_PIPELINE), options).digest == run_digest;
}

START_TEST(a_fork_harms_neither_parent_nor_child)
{
    fdl_pipeline *pipeline = test_pipeline(BUSY_PIPELINE);
    const uint64_t digest = run_pipeline(pipeline, (fdl_options){0}).digest;
    fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){.workers = 4, .no_fuse = true});
    transcript parent = {0};
    for (int step = 0; step < 125; step++) {
        fdl_batch *batch = next_batch(iterator);
        transcript alone = {0};
        transcribe_batch(&parent, batch);
        transcribe_batch(&alone, batch);
        if (step % 25 == 0) {
            /* Sanitizers do not guard their allocators against a fork, so workers must idle. */
            usleep(SANITIZED ? 300000 : 0);
            const pid_t child = fork();
            if (child == 0)
                _exit(
                    !child_sees_errors_and_can_start_afresh(iterator, batch, alone.digest, digest));
            int status = -1;
            waitpid(child, &status, 0);
            ck_assert_int_eq(status, 0);
        }
        fdl_batch_release(batch);
    }
    ck_assert_uint_eq(parent.digest, digest);
    fdl_iterator_close(iterator);
}
END_TEST

/* A thread that has been joined may stay listed for a moment. */
static bool threads_are_back_to(void *count)
{
    return count_entries("/proc/self/task") <= *(int *)count;
}

static void take_one_batch(void)
{
    fdl_iterator *iterator =
        open_pipeline(pipeline_of("[image_folder: {path: .}, shuffle, batch: {size: 2}]"),
                      (fdl_options){.epochs = FDL_ENDLESS, .workers = 2, .no_fuse = true});
    fdl_batch_release(next_batch(iterator));
    fdl_iterator_close(iterator);
}

START_TEST(a_thousand_iterators_leave_nothing_behind)
{
    enter_scratch_folder();
    put_file("a/1.jpg", "one");
    put_file("b/2.jpg", "two");
    for (int i = 0; i < 50; i++)
        take_one_batch();
    int threads = count_entries("/proc/self/task");
    const int descriptors = count_entries("/proc/self/fd");
    const size_t memory = mallinfo2().uordblks;
    for (int i = 0; i < 1000; i++)
        take_one_batch();
    wait_until(threads_are_back_to, &threads);
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
    ck_assert_uint_le(mallinfo2().uordblks, memory + 32000); /* malloc keeps a little for itself */
}
END_TEST

START_TEST(a_batch_is_aligned_and_outlives_its_iterator)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline(_i ? "[pictures: {count: 99}, batch: {size: 3}]" : "[pictures: {count: 99}]"),
        (fdl_options){0});
    fdl_batch *batch = fdl_batch_retain(next_batch(iterator));
    transcript before = {0}, after = {0};
    transcribe_batch(&before, batch);
    fdl_batch_release(batch);
    drain(iterator);
    fdl_iterator_close(iterator);

    transcribe_batch(&after, batch);
    ck_assert_uint_eq(after.digest, before.digest);
    for (int i = 0; i < fdl_batch_column_count(batch); i++)
        ck_assert_uint_eq(
            (uintptr_t)fdl_batch_column(batch, fdl_batch_column_name(batch, i))->data % 64, 0);
    ck_assert_ptr_null(fdl_batch_column(batch, "nothing"));
    fdl_batch_release(batch);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fork_harms_neither_parent_nor_child);
    tcase_add_test(tests, a_thousand_iterators_leave_nothing_behind);
    tcase_add_loop_test(tests, a_batch_is_aligned_and_outlives_its_iterator, 0, 2);
}
