#include <math.h>

#include "core/base.h"
#include "image/kernels/resize.h"
#include "pictures.h"
#include "support/suite.h"

static bool quick; /* which random_source() draws */

static fdl_view resize_region(const fdl_kernels *kernels, fdl_view from, int width, int height,
                              fdl_filter filter, fdl_rect region)
{
    const fdl_resize resize = {from.width, from.height, width, height, filter, region, quick};
    const fdl_rect needed = fdl_resize_source(&resize);
    ck_assert(needed.x >= 0 && needed.x + needed.width <= from.width);
    ck_assert(needed.y >= 0 && needed.y + needed.height <= from.height);
    const fdl_view source = fdl_view_crop(from, needed);
    const fdl_view to = blank_picture(region.width, region.height, from.channels, from.depth);
    fdl_arena scratch = {0};
    ck_assert_int_eq(fdl_resize_run(kernels, &resize, &source, &to, &scratch, NULL), FDL_OK);
    fdl_arena_free(&scratch);
    ck_assert(gaps_are_untouched(to));
    return to;
}

static fdl_view resize(fdl_view from, int width, int height, fdl_filter filter)
{
    const fdl_rect whole = {0, 0, width, height};
    return resize_region(test_kernels(FDL_ISA_AVX512), from, width, height, filter, whole);
}

/* Spread evenly over the powers of two, so that scales of all kinds come up. */
static int random_length(void)
{
    return random_int(1, 2 << random_int(0, 6));
}

static fdl_view random_source(void)
{
    static const int channel_counts[] = {3, 3, 3, 1, 1, 2, 4, 7};
    const int width = random_length(), height = random_length();
    const int channels = channel_counts[random_int(0, 7)], depth = random_int(0, 5) ? 1 : 2;
    fdl_view source = random_picture(width, height, channels, depth);
    source.mirrored = random_int(0, 1);
    quick = random_int(0, 1);
    return source;
}

/* Keys's cubic convolution kernel with a = -1/2, or the triangle. */
static double kernel_at(fdl_filter filter, double t)
{
    const double a = -0.5;
    if (filter == FDL_BILINEAR)
        return t < 1 ? 1 - t : 0;
    if (t <= 1)
        return (a + 2) * t * t * t - (a + 3) * t * t + 1;
    return t < 2 ? a * t * t * t - 5 * a * t * t + 8 * a * t - 4 * a : 0;
}

/* Resamples each of `lines` lines, and gives the result transposed, so two calls resize a plane. */
static double *resample(const double *from, ptrdiff_t lines, int from_length, int to_length,
                        fdl_filter filter)
{
    const double scale = (double)from_length / to_length;
    double *to = test_memory(sizeof *to * (size_t)(lines * to_length));
    for (int i = 0; i < to_length; i++) {
        double *sums = to + i * lines, total = 0;
        for (int line = 0; line < lines; line++)
            sums[line] = 0;
        for (int j = 0; j < from_length; j++) {
            const double weight =
                kernel_at(filter, fabs(j + 0.5 - (i + 0.5) * scale) / fmax(scale, 1));
            total += weight;
            for (ptrdiff_t line = 0; weight != 0 && line < lines; line++)
                sums[line] += weight * from[line * from_length + j];
        }
        for (int line = 0; line < lines; line++)
            sums[line] /= total;
    }
    return to;
}

/* The largest distance from a resize in doubles that clips after each pass. With `like_pillow` it
 * also rounds there. */
static double distance_from_oracle(fdl_view from, fdl_view to, fdl_filter filter, bool like_pillow)
{
    const double white = from.depth == 1 ? UINT8_MAX : UINT16_MAX;
    double *plane = test_memory(sizeof *plane * (size_t)from.width * (size_t)from.height);
    double largest = 0;
    for (int channel = 0; channel < from.channels; channel++) {
        for (int i = 0; i < from.width * from.height; i++)
            plane[i] = value_at(&from, i % from.width, i / from.width, channel);
        double *between = resample(plane, from.height, from.width, to.width, filter);
        for (int i = 0; i < to.width * from.height; i++)
            between[i] = FDL_CLAMP(like_pillow ? round(between[i]) : between[i], 0, white);
        const double *result = resample(between, to.width, from.height, to.height, filter);
        for (int i = 0; i < to.width * to.height; i++) {
            const double expected = FDL_CLAMP(like_pillow ? round(result[i]) : result[i], 0, white);
            const int value = value_at(&to, i % to.width, i / to.width, channel);
            largest = fmax(largest, fabs(value - expected));
        }
    }
    return largest;
}

static void expect_accuracy(fdl_view from, int width, int height, fdl_filter filter)
{
    const fdl_view to = resize(from, width, height, filter);
    ck_assert_double_lt(distance_from_oracle(from, to, filter, false), 1.15); /* two roundings */
    ck_assert_double_le(distance_from_oracle(from, to, filter, true), 1);
}

START_TEST(filters_match_an_oracle_in_doubles)
{
    for (int i = 0; i < 400; i++) {
        const fdl_view from = random_source();
        const int width = random_length(), height = random_length();
        expect_accuracy(from, width, height, (fdl_filter)_i);
    }
}
END_TEST

START_TEST(huge_reductions_stay_accurate)
{
    expect_accuracy(random_picture(6000, 5, 3, 1), 8, 3, (fdl_filter)_i);
    expect_accuracy(random_picture(24, 6000, 3, 1), 24, 8, (fdl_filter)_i);
    expect_accuracy(random_picture(500000, 1, 1, 1), 1, 1, (fdl_filter)_i);
    expect_accuracy(random_picture(600000, 1, 1, 1), 1, 1, (fdl_filter)_i);
}
END_TEST

START_TEST(nearest_takes_the_pixel_under_each_center)
{
    for (int i = 0; i < 200; i++) {
        const fdl_view from = random_source();
        /* Steps are exact for powers of two, so ties fall as they do on paper. */
        const int width = 1 << random_int(0, 7), height = 1 << random_int(0, 5);
        const fdl_view expected = blank_picture(width, height, from.channels, from.depth);
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                for (int channel = 0; channel < from.channels; channel++)
                    set_value(&expected, x, y, channel,
                              value_at(&from, (2 * x + 1) * from.width / (2 * width),
                                       (2 * y + 1) * from.height / (2 * height), channel));
        ck_assert_int_eq(largest_difference(resize(from, width, height, FDL_NEAREST), expected), 0);
    }
}
END_TEST

START_TEST(every_instruction_set_gives_the_same_bytes)
{
    skip_without_vector_code();
    for (int i = 0; i < 500; i++) {
        const fdl_view from = random_source();
        const int width = random_length(), height = random_length();
        const fdl_rect whole = {0, 0, width, height};
        const fdl_view plain =
            resize_region(test_kernels(FDL_ISA_C), from, width, height, (fdl_filter)_i, whole);
        for (int isa = FDL_ISA_AVX2; isa < TEST_ISAS; isa++) {
            const fdl_view to =
                resize_region(test_kernels(isa), from, width, height, (fdl_filter)_i, whole);
            ck_assert_int_eq(largest_difference(to, plain), 0);
        }
    }
}
END_TEST

START_TEST(a_region_equals_that_part_of_the_whole)
{
    for (int i = 0; i < 500; i++) {
        const fdl_view from = random_source();
        const int width = random_int(0, 7) ? random_length() : from.width;
        const int height = random_int(0, 7) ? random_length() : from.height;
        const fdl_view whole = resize(from, width, height, (fdl_filter)_i);
        const fdl_rect region = random_rect(width, height);
        const fdl_view part = resize_region(test_kernels(FDL_ISA_AVX512), from, width, height,
                                            (fdl_filter)_i, region);
        ck_assert_int_eq(largest_difference(part, fdl_view_crop(whole, region)), 0);
    }
}
END_TEST

START_TEST(the_same_size_changes_nothing)
{
    for (int i = 0; i < 50; i++) {
        const fdl_view from = random_source();
        const fdl_view to = resize(from, from.width, from.height, (fdl_filter)_i);
        ck_assert_int_eq(largest_difference(from, to), 0);
    }
}
END_TEST

static fdl_view checkerboard(int width, int height, int dark, int light)
{
    const fdl_view board = blank_picture(width, height, 1, 1);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            set_value(&board, x, y, 0, (x + y) % 2 ? light : dark);
    return board;
}

START_TEST(every_flat_level_is_kept)
{
    for (int level = 0; level < 256; level++) {
        quick = level % 2;
        const int from_width = random_length(), from_height = random_length();
        const int width = random_length(), height = random_length();
        const fdl_view from = checkerboard(from_width, from_height, level, level);
        const fdl_view to = resize(from, width, height, (fdl_filter)_i);
        ck_assert_int_eq(largest_difference(to, checkerboard(width, height, level, level)), 0);
    }
}
END_TEST

START_TEST(a_fine_checkerboard_becomes_flat_grey)
{
    const fdl_view to = resize(checkerboard(512, 512, 0, 255), 64, 64, (fdl_filter)_i);
    /* The mean is 127.5, which may round either way. */
    ck_assert_int_le(largest_difference(to, checkerboard(64, 64, 127, 127)), 1);
    ck_assert_int_le(largest_difference(to, checkerboard(64, 64, 128, 128)), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    const int end = FDL_BICUBIC + 1;
    tcase_add_loop_test(tests, filters_match_an_oracle_in_doubles, FDL_BILINEAR, end);
    tcase_add_loop_test(tests, huge_reductions_stay_accurate, FDL_BILINEAR, end);
    tcase_add_test(tests, nearest_takes_the_pixel_under_each_center);
    tcase_add_loop_test(tests, every_instruction_set_gives_the_same_bytes, FDL_NEAREST, end);
    tcase_add_loop_test(tests, a_region_equals_that_part_of_the_whole, FDL_NEAREST, end);
    tcase_add_loop_test(tests, the_same_size_changes_nothing, FDL_NEAREST, end);
    tcase_add_loop_test(tests, every_flat_level_is_kept, FDL_NEAREST, end);
    tcase_add_loop_test(tests, a_fine_checkerboard_becomes_flat_grey, FDL_BILINEAR, end);
}
