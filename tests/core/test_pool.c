#include "core/base.h"
#include "core/pool.h"
#include "support/suite.h"

START_TEST(buffers_are_aligned_and_as_large_as_asked)
{
    fdl_pool *pool = fdl_pool_new(1 << 20);
    for (size_t size = 0; size < 20 << 20; size = size * 9 / 8 + 1) {
        char *buffer = fdl_buffer_new(pool, size);
        ck_assert_uint_eq((uintptr_t)buffer % FDL_ALIGNMENT, 0);
        ck_assert_uint_eq(fdl_buffer_size(buffer), size);
        memset(buffer, 1, size);
        fdl_buffer_release(buffer);
    }
    ck_assert_ptr_null(fdl_buffer_new(pool, SIZE_MAX));
    fdl_pool_close(pool);
}
END_TEST

START_TEST(a_buffer_is_recycled_after_its_last_release)
{
    fdl_pool *pool = fdl_pool_new(0);
    void *first = fdl_buffer_retain(fdl_buffer_new(pool, 1000));
    fdl_buffer_release(first);
    void *second = fdl_buffer_new(pool, 1000);
    ck_assert_ptr_ne(second, first);
    fdl_buffer_release(first);
    ck_assert_ptr_eq(fdl_buffer_new(pool, 999), first);

    fdl_pool_close(pool);
    memset(second, 1, 1000);
    fdl_buffer_release(first);
    fdl_buffer_release(second);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, buffers_are_aligned_and_as_large_as_asked);
    tcase_add_test(tests, a_buffer_is_recycled_after_its_last_release);
}
