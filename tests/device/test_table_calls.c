/* What the model cannot judge: noise, odd numbers, room, threads and queues. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/tensor.h"
#include "tables.h"

static const fdl_dtype floats[] = {FDL_FLOAT16, FDL_BFLOAT16, FDL_FLOAT32, FDL_FLOAT64};

/* The caller frees them. */
static int64_t *keys_from(int64_t first, int64_t count)
{
    int64_t *keys = malloc(count * sizeof *keys);
    for (int64_t i = 0; i < count; i++)
        keys[i] = first + i;
    return keys;
}

static void add_keys(fdl_table *table, int64_t first, int64_t count)
{
    int64_t *keys = keys_from(first, count);
    OK(fdl_table_insert_if_absent(table, KEYS(keys, count), NULL, NULL, &failure));
    free(keys);
}

static int64_t scaled(int place, int64_t count)
{
    return place == ON_DEVICE && device_is_simulated() ? count / 200 : count;
}

START_TEST(noise_is_normal)
{
    enum {
        COUNT = 50000,
        LENGTH = 8,
        ALL = COUNT * LENGTH
    };
    static float values[ALL];
    fdl_table *table = open_table(ON_HOST, (fdl_table_options){.dtype = FDL_FLOAT32,
                                                               .length = LENGTH,
                                                               .fill = FDL_FILL_NORMAL,
                                                               .mean = 2,
                                                               .deviation = 0.5});
    int64_t *keys = keys_from(0, COUNT);
    OK(fdl_table_find_or_insert(table, KEYS(keys, COUNT), VALUES(table, values, COUNT), &failure));
    for (int step = -7; step <= 7; step++) {
        double below = 0;
        for (int i = 0; i < ALL; i++)
            below += values[i] < 2 + step * 0.25;
        const double share = erfc(-step * 0.5 / sqrt(2)) / 2;
        ck_assert_double_eq_tol(below, share * ALL, 4 * sqrt(share * (1 - share) * ALL));
    }
    double along = 0, across = 0;
    for (int i = LENGTH; i < ALL; i++) {
        along += (values[i] - 2) * (values[i - 1] - 2) * 4 / ALL;
        across += (values[i] - 2) * (values[i - LENGTH] - 2) * 4 / ALL;
    }
    ck_assert(fabs(along) < 4 / sqrt(ALL) && fabs(across) < 4 / sqrt(ALL));
    free(keys);
    fdl_table_close(table);
}
END_TEST

START_TEST(noise_is_the_transform_that_libm_gives)
{
    double worst = 0;
    for (uint64_t i = 0; i < 100000; i++) {
        const uint64_t bits = fdl_scramble(i) >> i % 64; /* the tail too */
        const double uniform = ((double)(bits >> 24) + 0.5) * 0x1p-40;
        const double angle = ((double)(bits & 0xffffff) + 0.5 - 0x800000) * 0x1p-24 * M_PI;
        worst = fmax(worst, fabs(fdl_standard_normal(bits) - sqrt(-2 * log(uniform)) * sin(angle)));
    }
    ck_assert_double_lt(worst, 2e-5);
    ck_assert(fabsf(fdl_standard_normal(UINT64_MAX)) < 1e-3);
}
END_TEST

START_TEST(noise_depends_only_on_the_seed_and_the_key)
{
    const int64_t count = scaled(_i % PLACES, 10000), half = count / 2;
    fdl_table_options options = {.dtype = floats[_i / PLACES],
                                 .length = 9,
                                 .fill = FDL_FILL_NORMAL,
                                 .mean = 1e-5,
                                 .deviation = 0.01,
                                 .seed = 7};
    fdl_table *table = open_table(_i % PLACES, options), *same = open_table(ON_HOST, options);
    options.seed++;
    fdl_table *other = open_table(ON_HOST, options);
    add_keys(table, 0, half);
    add_keys(table, -half, count);
    add_keys(same, -half, count);
    assert_same_entries(table, same);

    double ours[9] = {0}, theirs[9] = {0};
    OK(fdl_table_find_or_insert(table, KEYS(&half, 1), VALUES(table, ours, 1), &failure));
    OK(fdl_table_find_or_insert(other, KEYS(&half, 1), VALUES(table, theirs, 1), &failure));
    ck_assert_mem_ne(ours, theirs, sizeof ours);
    ck_assert(fabs(fdl_tensor_number(VALUES(table, ours, 1), 8)) < 0.06);
    fdl_table_close(table);
    fdl_table_close(same);
    fdl_table_close(other);
}
END_TEST

START_TEST(every_dtype_starts_from_its_fill)
{
    for (fdl_dtype dtype = 0; dtype < FDL_BOOL; dtype++) {
        const fdl_table_fill fill = dtype % 3;
        fdl_table *table =
            open_table(_i, (fdl_table_options){.dtype = dtype,
                                               .length = 3,
                                               .fill = fill,
                                               .constant = fill == FDL_FILL_CONSTANT ? 2 : 0});
        double values[3];
        memset(values, 0x55, sizeof values);
        OK(fdl_table_find_or_insert(table, KEYS(&(int64_t){-1}, 1), VALUES(table, values, 1),
                                    &failure));
        for (int i = 0; i < 3; i++)
            ck_assert_double_eq(fdl_tensor_number(VALUES(table, values, 1), i), fill);
        fdl_table_close(table);
    }
}
END_TEST

/* Random bits hold NaNs, subnormal numbers and sums that overflow. */
START_TEST(sums_of_any_bits_are_the_same_on_both)
{
    const fdl_table_options options = {.dtype = _i, .length = 4};
    fdl_table *tables[] = {open_table(ON_HOST, options), open_table(ON_DEVICE, options)};
    const int64_t count = scaled(ON_DEVICE, 40000);
    int64_t *keys = keys_from(0, count);
    uint64_t *bits = malloc(count * 4 * sizeof *bits);
    for (int64_t i = 0; i < count * 4; i++) {
        keys[i / 4] = random_between(0, count / 3);
        bits[i] = fdl_scramble(i);
        bits[i] = i % 3 == 0   ? bits[i]
                  : i % 3 == 1 ? bits[i] & 0x800f807f800f807f
                               : bits[i] | 0x7fe07f007f007f00;
    }
    for (int i = 0; i < 2; i++)
        OK(fdl_table_accumulate(tables[i], KEYS(keys, count), VALUES(tables[i], bits, count),
                                &failure));
    assert_same_entries(tables[0], tables[1]);
    fdl_table_close(tables[0]);
    fdl_table_close(tables[1]);
    free(keys);
    free(bits);
}
END_TEST

START_TEST(the_first_or_last_of_many_rows_wins)
{
    fdl_table *table = open_table(_i / 2, (fdl_table_options){.dtype = FDL_INT64});
    const int64_t count = scaled(_i / 2, 400000), distinct = _i % 2 ? 1 : count / 8;
    int64_t *keys = keys_from(0, count), *rows = keys_from(0, count), *got = keys_from(0, count);
    uint8_t *inserted = malloc(count);
    for (int64_t i = 0; i < count; i++)
        keys[i] = i % distinct - 1;
    bool right = true;
    OK(fdl_table_insert_if_absent(table, KEYS(keys, count), KEYS(rows, count),
                                  FLAGS(inserted, count), &failure));
    OK(fdl_table_find(table, KEYS(keys, count), KEYS(got, count), NULL, &failure));
    for (int64_t i = 0; i < count; i++)
        right &= got[i] == i % distinct && inserted[i] == (i < distinct);
    OK(fdl_table_insert(table, KEYS(keys, count), KEYS(rows, count), &failure));
    OK(fdl_table_find(table, KEYS(keys, count), KEYS(got, count), NULL, &failure));
    for (int64_t i = 0; i < count; i++)
        right &= got[i] == count - distinct + i % distinct;
    ck_assert(right);
    ck_assert_int_eq(size_of(table), distinct);
    OK(fdl_table_erase(table, KEYS(keys, count), &failure));
    ck_assert_int_eq(size_of(table), 0);
    fdl_table_close(table);
    free(keys), free(rows), free(got), free(inserted);
}
END_TEST

START_TEST(room_is_kept_and_erased_slots_come_back)
{
    fdl_table *table = open_table(_i, (fdl_table_options){0});
    OK(fdl_table_reserve(table, 100, &failure));
    const int64_t capacity = capacity_of(table);
    ck_assert(capacity >= 100 && capacity < 103);
    add_keys(table, 0, capacity);
    add_keys(table, 0, capacity);
    ck_assert_int_eq(size_of(table), capacity);
    OK(fdl_table_clear(table, &failure));
    for (int64_t first = 0; first < 10 * capacity; first += 30) {
        int64_t *old = keys_from(first - 30, 30);
        add_keys(table, first, 30);
        OK(fdl_table_erase(table, KEYS(old, 30), &failure));
        free(old);
    }
    ck_assert_int_eq(size_of(table), 30);
    ck_assert_int_eq(capacity_of(table), capacity);
    fdl_table_close(table);
}
END_TEST

static void *count_up(void *table)
{
    for (int64_t i = 0; i < 40; i++) {
        if (fdl_table_accumulate(table, KEYS(&i, 1), KEYS(&(int64_t){1}, 1), NULL) != FDL_OK)
            return table;
    }
    return NULL;
}

START_TEST(threads_take_turns)
{
    fdl_table *table = open_table(_i, (fdl_table_options){.dtype = FDL_INT64});
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, count_up, table);
    for (int i = 0; i < 3; i++) {
        void *failed = NULL;
        pthread_join(threads[i], &failed);
        ck_assert_ptr_null(failed);
    }
    for (int64_t key = 0, sum = 0; key < 40; key++) {
        OK(fdl_table_find(table, KEYS(&key, 1), KEYS(&sum, 1), NULL, &failure));
        ck_assert_int_eq(sum, 3);
    }
    fdl_table_close(table);
}
END_TEST

START_TEST(work_is_only_put_on_a_callers_queue)
{
    if (device_is_simulated())
        skip_test("Oclgrind runs a queue only when it is waited for");
    fdl_context *context = open_test_context();
    cl_command_queue queue = NULL;
    OK(fdl_context_queue(context, &queue, &failure));
    fdl_table *table =
        open_table(ON_DEVICE, (fdl_table_options){.dtype = FDL_INT64, .queue = queue});
    OK(fdl_table_reserve(table, 10, &failure));
    cl_mem buffer = clCreateBuffer(context->handle, 0, sizeof(int64_t), NULL, NULL);
    const fdl_tensor both = {buffer, FDL_INT64, FDL_OPENCL, 1, {1}};
    cl_event gate = clCreateUserEvent(context->handle, NULL);
    int64_t key = 42, value = 0;
    clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof key, &key, 1, &gate, NULL);
    OK(fdl_table_insert(table, &both, &both, &failure)); /* it would hang if it waited */
    clSetUserEventStatus(gate, CL_COMPLETE);
    OK(fdl_table_find(table, KEYS(&key, 1), KEYS(&value, 1), NULL, &failure));
    ck_assert_int_eq(value, 42);
    fdl_table_close(table);
    clReleaseEvent(gate);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    fdl_context_release(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, noise_is_normal);
    tcase_add_test(tests, noise_is_the_transform_that_libm_gives);
    tcase_add_loop_test(tests, noise_depends_only_on_the_seed_and_the_key, 0,
                        FDL_LENGTH(floats) * PLACES);
    tcase_add_loop_test(tests, every_dtype_starts_from_its_fill, 0, PLACES);
    tcase_add_loop_test(tests, sums_of_any_bits_are_the_same_on_both, 0, FDL_BOOL);
    tcase_add_loop_test(tests, the_first_or_last_of_many_rows_wins, 0, 2 * PLACES);
    tcase_add_loop_test(tests, room_is_kept_and_erased_slots_come_back, 0, PLACES);
    tcase_add_loop_test(tests, threads_take_turns, 0, PLACES);
    tcase_add_test(tests, work_is_only_put_on_a_callers_queue);
}
