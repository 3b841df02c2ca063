#include <float.h>
#include <math.h>

#include "core/half.h"
#include "image/kernels/pixels.h"
#include "pictures.h"
#include "support/suite.h"

static const fdl_dtype dtypes[] = {FDL_FLOAT32, FDL_FLOAT16, FDL_BFLOAT16};

/* Mostly the shapes that have vector code, at widths on both sides of each of its limits. */
static fdl_view random_source(void)
{
    static const int channel_counts[] = {1, 1, 1, 3, 3, 3, 2, 4, FDL_MAX_CHANNELS};
    const int width = random_int(1, 70), height = random_int(1, 18);
    const int channels = channel_counts[random_int(0, 8)];
    const int depth = random_int(0, 3) ? 1 : 2;
    fdl_view source = random_picture(width, height, channels, depth);
    source.mirrored = random_int(0, 1);
    if (random_int(0, 3) == 0) {
        source.pixels = fdl_view_row(&source, height - 1);
        source.stride = -source.stride;
    }
    return source;
}

START_TEST(a_copy_shows_the_same_picture)
{
    for (int i = 0; i < 2000; i++) {
        const fdl_view from = random_source();
        const fdl_view to = blank_picture(from.width, from.height, from.channels, from.depth);
        fdl_pixels_copy(test_kernels(_i), &from, &to);
        ck_assert_int_eq(largest_difference(from, to), 0);
        ck_assert(gaps_are_untouched(to));
    }
}
END_TEST

static fdl_normalize random_normalize(fdl_dtype dtype, bool planar)
{
    fdl_normalize normalize = {.dtype = dtype, .planar = planar};
    /* From below float16's smallest number to above its largest. */
    const int exponent = random_int(0, 1) ? -16 : random_int(-42, 2);
    for (int channel = 0; channel < FDL_MAX_CHANNELS; channel++) {
        normalize.scale[channel] = ldexpf((float)random_int(-999, 999), exponent) / 3;
        normalize.bias[channel] = ldexpf((float)random_int(-99999, 99999), exponent) / 7;
    }
    return normalize;
}

static bool holds(const void *elements, size_t index, fdl_dtype dtype, float value)
{
    if (dtype == FDL_FLOAT32)
        return fdl_float_bits(((const float *)elements)[index]) == fdl_float_bits(value);
    const uint16_t half = dtype == FDL_FLOAT16 ? fdl_to_float16(value) : fdl_to_bfloat16(value);
    return ((const uint16_t *)elements)[index] == half;
}

/* `offset` elements, from an aligned address, are left free before the output. */
static void expect_formula(const fdl_kernels *kernels, const fdl_normalize *normalize,
                           fdl_view from, size_t offset)
{
    const size_t width = (size_t)from.width, pixels = width * (size_t)from.height;
    const size_t channels = (size_t)from.channels, size = normalize->dtype == FDL_FLOAT32 ? 4 : 2;
    void *to = (char *)test_memory((offset + pixels * channels) * size) + offset * size;
    fdl_pixels_normalize(kernels, normalize, &from, to);
    size_t wrong = 0;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        for (size_t channel = 0; channel < channels; channel++) {
            const int value =
                value_at(&from, (int)(pixel % width), (int)(pixel / width), (int)channel);
            const float scaled = (float)value * normalize->scale[channel];
            const size_t index =
                normalize->planar ? channel * pixels + pixel : pixel * channels + channel;
            wrong += !holds(to, index, normalize->dtype, scaled + normalize->bias[channel]);
        }
    }
    ck_assert_uint_eq(wrong, 0);
}

START_TEST(normalizing_follows_the_formula_to_the_bit)
{
    for (int i = 0; i < 2400; i++) {
        const fdl_normalize normalize = random_normalize(dtypes[i % 3], i % 2);
        const fdl_view from = random_source();
        expect_formula(test_kernels(_i), &normalize, from, (size_t)random_int(0, 7));
    }
}
END_TEST

START_TEST(large_outputs_are_right_at_any_alignment)
{
    for (int i = 0; i < 6 * 3; i++) {
        const fdl_normalize normalize = random_normalize(dtypes[i % 3], i % 2);
        fdl_view from = random_picture(i / 6 == 1 ? 228 : 224, 151, _i % 2 ? 3 : 1, 1);
        from.mirrored = random_int(0, 1);
        expect_formula(test_kernels(FDL_ISA_AVX2 + _i / 2), &normalize, from, i / 6 == 2);
    }
}
END_TEST

START_TEST(overflows_come_out_alike)
{
    for (int i = 0; i < 3; i++) {
        const fdl_normalize normalize = {.scale = {INFINITY, -INFINITY, FLT_MAX},
                                         .dtype = dtypes[i]};
        expect_formula(test_kernels(_i), &normalize, random_picture(16, 4, 3, 1), 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_copy_shows_the_same_picture, 0, TEST_ISAS);
    tcase_add_loop_test(tests, normalizing_follows_the_formula_to_the_bit, 0, TEST_ISAS);
    tcase_add_loop_test(tests, large_outputs_are_right_at_any_alignment, 0, 4);
    tcase_add_loop_test(tests, overflows_come_out_alike, 0, TEST_ISAS);
}
