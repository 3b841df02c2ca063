#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/convert.h"
#include "core/random.h"
#include "core/tensor.h"
#include "support/suite.h"

enum {
    COUNT = 2500,
};

/* Numbers near the limits of all dtypes, small numbers, and any bits at all. */
static void fill(fdl_dtype dtype, char *numbers)
{
    const double limits[] = {0,      1,      0x1p7,  0x1p8,  0x1p15,     0x1p16,         65520,
                             0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1.ffp127, 0x1.ffffffp127, INFINITY};
    const size_t size = fdl_dtype_size(dtype);
    for (uint64_t i = 0; i < COUNT; i++) {
        const uint64_t random = fdl_hash(dtype, i);
        const double limit = limits[random % FDL_LENGTH(limits)] * (random & 256 ? -1 : 1);
        const double number =
            i % 300 < 200 ? (double)(random % 400) / 4 : limit - (random & 512 ? 1 : 0);
        uint64_t bits = 0;
        if (i % 300 >= 280 || fdl_numbers_store(dtype, &number, &bits, 1) == 0)
            bits = fdl_hash(random, 1);
        bits += i % 300 < 200 ? 0 : (random >> 20) % 3 - 1;
        memcpy(numbers + i * size, &bits, size);
    }
}

static bool convert_one(fdl_dtype from_dtype, const char *from, fdl_dtype to_dtype, uint64_t *to)
{
    if (fdl_dtype_is_64_bit_integer(from_dtype) && fdl_dtype_is_64_bit_integer(to_dtype)) {
        memcpy(to, from, sizeof *to);
        return *to <= INT64_MAX;
    }
    double number = 0;
    fdl_numbers_load(from_dtype, from, &number, 1);
    return fdl_numbers_store(to_dtype, &number, to, 1) == 1;
}

static int count_wrong(fdl_isa isa, fdl_dtype from_dtype, const char *from, fdl_dtype to_dtype)
{
    static _Alignas(uint64_t) char to[COUNT * sizeof(uint64_t)];
    const size_t from_size = fdl_dtype_size(from_dtype), to_size = fdl_dtype_size(to_dtype);
    int wrong = 0;
    for (size_t i = 0; i < COUNT; i++) {
        const size_t end = i + fdl_convert(isa, from_dtype, from + i * from_size, to_dtype,
                                           to + i * to_size, COUNT - i);
        uint64_t expected = 0;
        for (; i < end; i++)
            wrong += !convert_one(from_dtype, from + i * from_size, to_dtype, &expected) ||
                     memcmp(&expected, to + i * to_size, to_size) != 0;
        wrong += end < COUNT && convert_one(from_dtype, from + i * from_size, to_dtype, &expected);
    }
    return wrong;
}

START_TEST(every_pair_of_dtypes_converts_as_single_numbers_do)
{
    static _Alignas(uint64_t) char numbers[COUNT * sizeof(uint64_t)];
    for (fdl_dtype from = 0; from <= FDL_BOOL; from++) {
        fill(from, numbers);
        for (fdl_dtype to = 0; to <= FDL_BOOL; to++) {
            for (fdl_isa isa = FDL_ISA_C; from != to && isa <= fdl_cpu_isa(); isa++)
                ck_assert_msg(count_wrong(isa, from, numbers, to) == 0, "%s to %s with %s",
                              fdl_dtype_name(from), fdl_dtype_name(to), fdl_isa_names[isa]);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_pair_of_dtypes_converts_as_single_numbers_do);
}
