/* Buffers are allocated, and all but small ones are freed, outside the tree's lock. The linker
 * sends the library's locking and its buffers through here. */
#include <pthread.h>
#include <stdatomic.h>

#include "core/base.h"
#include "core/pool.h"
#include "support/operators.h"
#include "support/wrap.h"

enum {
    SMALL_BUFFER = 256, /* such as a snapshot of progress */
};

static _Thread_local int locks_held;
static atomic_long locks, allocations, locked_allocations, locked_releases;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(int, pthread_mutex_lock, (pthread_mutex_t * mutex))
{
    locks++;
    locks_held++;
    return __real_pthread_mutex_lock(mutex);
}

WRAP(int, pthread_mutex_trylock, (pthread_mutex_t * mutex))
{
    const int result = __real_pthread_mutex_trylock(mutex);
    locks_held += result == 0;
    return result;
}

WRAP(int, pthread_mutex_timedlock, (pthread_mutex_t * mutex, const struct timespec *deadline))
{
    const int result = __real_pthread_mutex_timedlock(mutex, deadline);
    locks_held += result == 0;
    return result;
}

WRAP(int, pthread_mutex_unlock, (pthread_mutex_t * mutex))
{
    locks_held--;
    return __real_pthread_mutex_unlock(mutex);
}

WRAP(void *, fdl_buffer_new, (fdl_pool * pool, size_t size))
{
    allocations++;
    locked_allocations += locks_held != 0;
    return __real_fdl_buffer_new(pool, size);
}

WRAP(void, fdl_buffer_release, (void *buffer))
{
    locked_releases += locks_held != 0 && fdl_buffer_size(buffer) > SMALL_BUFFER;
    __real_fdl_buffer_release(buffer);
}
/* NOLINTEND(bugprone-macro-parentheses) */

static const char *const pipelines[] = {
    "range: {count: 500}", /* each step needs a buffer for its one small value */
    "range: {count: 50000}, shuffle, batch: {size: 100}",
    "pictures: {count: 60}, delay: {work_us: 600}, batch: {size: 16}", /* claims share batches */
    "pictures: {count: 90, varied: true, on_error: skip}, reject: {every: 7}, pad_batch: {size: 8}",
    ("pictures: {count: 300, stream: true}, thin: {every: 3}, shuffle_buffer: {size: 9}, "
     "batch: {size: 8, drop_last: true}"),
    "pictures: {count: 300, varied: true}, twice",
};

static fdl_status do_nothing(void *context, const fdl_moment *moment, fdl_error *error)
{
    return FDL_OK;
}

START_TEST(no_buffer_is_allocated_or_freed_under_a_lock)
{
    locks_held = 0; /* the fork that began this test has unlocked locks that were not counted */
    const int mode = _i % 4;
    /* With so little memory, claims outgrow their plan and are split. */
    fdl_iterator *iterator = open_pipeline(test_pipeline("[%s]", pipelines[_i / 4]),
                                           (fdl_options){.epochs = 2,
                                                         .workers = mode == 0 ? FDL_INLINE : 3,
                                                         .no_fuse = mode == 2,
                                                         .memory = mode == 3 ? 64 << 10 : 0});
    const fdl_hooks hooks = {.size = sizeof hooks, .step_end = do_nothing};
    if (mode == 2)
        ck_assert_int_eq(fdl_iterator_add_hooks(iterator, 0, &hooks, NULL), FDL_OK);
    const transcript got = drain(iterator);
    fdl_iterator_close(iterator);
    ck_assert_msg(got.status == FDL_END, "%s", got.error.message);
    ck_assert(locks > got.steps && allocations > got.steps); /* so they are being counted */
    ck_assert_int_eq(locked_allocations, 0);
    ck_assert_int_eq(locked_releases, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_buffer_is_allocated_or_freed_under_a_lock, 0,
                        4 * FDL_LENGTH(pipelines));
}
