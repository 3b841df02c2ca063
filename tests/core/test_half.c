#include <math.h>

#include "core/half.h"
#include "support/suite.h"

/* Below the middle of two neighbours it rounds down, above it up, and the middle to even. */
static bool rounds_right(float (*widen)(uint16_t), uint16_t (*narrow)(float), uint16_t half)
{
    const float low = widen(half), middle = low + (widen(half + 1) - low) / 2;
    return low < middle && narrow(low) == half && narrow(-low) == (half | 0x8000) &&
           narrow(nextafterf(middle, 0)) == half && narrow(middle) == half + half % 2 &&
           narrow(nextafterf(middle, INFINITY)) == half + 1;
}

START_TEST(halves_round_to_nearest_even)
{
    int wrong = 0;
    for (uint16_t half = 0; half < 0x7bff; half++)
        wrong += !rounds_right(fdl_from_float16, fdl_to_float16, half);
    for (uint16_t half = 0; half < 0x7f7f; half++)
        wrong += !rounds_right(fdl_from_bfloat16, fdl_to_bfloat16, half);
    ck_assert_int_eq(wrong, 0);
    ck_assert(fdl_from_float16(0x3c00) == 1 && fdl_from_float16(0x7bff) == 65504);
    ck_assert(fdl_from_float16(1) == 0x1p-24F && fdl_to_float16(65520) == 0x7c00);
    ck_assert(isnan(fdl_from_float16(fdl_to_float16(NAN))));
    ck_assert(isnan(fdl_from_bfloat16(fdl_to_bfloat16(NAN))));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, halves_round_to_nearest_even);
}
