/* The linker sends the library's allocations through here, to be counted or refused. */
#include <stdatomic.h>
#include <stdlib.h>

#include "support/operators.h"

static atomic_long allocations, refused = -1;

static bool granted(void)
{
    return allocations++ != refused;
}

#define WRAP(name, parameters, arguments)                  \
    void *__real_##name parameters;                        \
    void *__wrap_##name parameters;                        \
    void *__wrap_##name parameters                         \
    {                                                      \
        return granted() ? __real_##name arguments : NULL; \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
/* NOLINTEND(bugprone-macro-parentheses) */

#define RECIPE "random_resized_crop: {size: 16}, random_flip, normalize, batch: {size: 8}]"

START_TEST(samples_cost_no_allocation_in_steady_state)
{
    fdl_iterator *iterator = open_pipeline(
        test_pipeline("[pictures: {count: 1000000, varied: true}, shuffle, " RECIPE),
        (fdl_options){.epochs = FDL_ENDLESS, .workers = _i ? 2 : FDL_INLINE, .no_fuse = _i == 2});
    const long unstarted = allocations;
    fdl_batch_release(next_batch(iterator));
    ck_assert(allocations > unstarted); /* so they are being counted */
    /* Pools grow while they meet new peaks, which becomes ever rarer. */
    long made = 1;
    for (int round = 0; round < 200 && made > 0; round++) {
        const long before = allocations;
        for (int step = 0; step < 100; step++)
            fdl_batch_release(next_batch(iterator));
        made = allocations - before;
    }
    ck_assert_int_eq(made, 0);
    fdl_iterator_close(iterator);
}
END_TEST

static transcript run_once(int workers)
{
    fdl_pipeline *pipeline =
        test_pipeline("[pictures: {count: 20, varied: true, on_error: skip}, shuffle,"
                      " reject: {every: 7}, delay: {wait_us: 1}, " RECIPE);
    const transcript result = run_pipeline(pipeline, (fdl_options){.workers = workers});
    fdl_pipeline_free(pipeline);
    return result;
}

START_TEST(any_allocation_may_fail)
{
    const int workers = _i ? 2 : FDL_INLINE;
    const transcript wanted = run_once(workers);
    const long count = allocations;
    int failures = 0;
    for (long nth = 0; nth < count; nth++) {
        allocations = 0;
        refused = nth;
        const transcript got = run_once(workers);
        refused = -1; /* Check's own allocations come through here too */
        failures += got.status == FDL_ERROR_SYSTEM;
        if (got.status == FDL_ERROR_SYSTEM)
            assert_contains(got.error.message, "memory");
        else
            ck_assert_msg(got.status == FDL_END && got.digest == wanted.digest, "%s",
                          got.error.message);
    }
    ck_assert_int_gt(failures, 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, samples_cost_no_allocation_in_steady_state, 0, 3);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
}
