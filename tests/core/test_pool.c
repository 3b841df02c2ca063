#include <sched.h>

#include "core/base.h"
#include "core/pool.h"
#include "core/splitmix.h"
#include "core/thread.h"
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

static void *take_on(int cpu, fdl_pool *pool)
{
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    ck_assert_int_eq(sched_setaffinity(0, sizeof only, &only), 0);
    return fdl_buffer_new(pool, 1 << 20);
}

START_TEST(a_core_gets_its_own_buffer_back_or_else_any)
{
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    if (CPU_COUNT(&allowed) < 2)
        skip_test("it needs two cores");
    int cpus[2];
    for (int cpu = 0, found = 0; found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;

    fdl_pool *pool = fdl_pool_new(8 << 20);
    void *own = take_on(cpus[0], pool), *other = take_on(cpus[1], pool);
    fdl_buffer_release(own);
    fdl_buffer_release(other);
    ck_assert_ptr_eq(take_on(cpus[0], pool), own);
    ck_assert_ptr_eq(take_on(cpus[0], pool), other);

    fdl_pool_close(pool);
    fdl_buffer_release(own);
    fdl_buffer_release(other);
}
END_TEST

/* As a worker and a trainer do, each thread releases what others have allocated. */
typedef struct exchange {
    fdl_pool *pool;
    void *_Atomic slots[64];
    atomic_int threads, damaged;
} exchange;

static void release_checked(exchange *self, unsigned char *buffer)
{
    const size_t size = fdl_buffer_size(buffer);
    self->damaged += buffer && (buffer[0] != size % 251 || buffer[size - 1] != size % 251);
    fdl_buffer_release(buffer);
}

static void *swap_buffers(void *argument)
{
    exchange *self = argument;
    const uint64_t key = (uint64_t)self->threads++;
    for (uint64_t i = 0; i < 20000; i++) {
        const uint64_t bits = fdl_hash(key << 32, i);
        const size_t size = 1 + (bits >> 8) % (bits >> 60 ? 3000 : 100000);
        unsigned char *buffer = fdl_buffer_new(self->pool, size);
        buffer[0] = buffer[size - 1] = size % 251;
        release_checked(self, atomic_exchange(&self->slots[bits % 64], buffer));
    }
    return NULL;
}

static void *close_or_release(void *argument)
{
    exchange *self = argument;
    if (self->threads++ == 0)
        fdl_pool_close(self->pool);
    for (size_t i = 0; i < FDL_LENGTH(self->slots); i++)
        release_checked(self, atomic_exchange(&self->slots[i], NULL));
    return NULL;
}

START_TEST(threads_never_get_the_same_buffer_and_may_release_during_the_close)
{
    exchange self = {fdl_pool_new(_i ? 64 << 20 : 1 << 20)};
    fdl_threads_run(swap_buffers, &self, 4);
    self.threads = 0;
    fdl_threads_run(close_or_release, &self, 4);
    ck_assert_int_eq(self.damaged, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, buffers_are_aligned_and_as_large_as_asked);
    tcase_add_test(tests, a_buffer_is_recycled_after_its_last_release);
    tcase_add_loop_test(tests, threads_never_get_the_same_buffer_and_may_release_during_the_close,
                        0, 2);
    tcase_add_test(tests, a_core_gets_its_own_buffer_back_or_else_any);
}
