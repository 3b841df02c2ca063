#include <math.h>

#include "encoders.h"
#include "outcome.h"
#include "pictures.h"
#include "support/suite.h"

/* Alpha is dropped, depth is cut to the high byte, and grey is taken before depth is spread. */
static fdl_view converted(fdl_view stored, int channels, int depth)
{
    const fdl_view result = blank_picture(stored.width, stored.height, channels, depth);
    const int shift = stored.depth > depth ? 8 : 0, factor = stored.depth < depth ? 257 : 1;
    for (int i = 0; i < stored.width * stored.height; i++) {
        const int x = i % stored.width, y = i / stored.width;
        int color[3];
        for (int channel = 0; channel < 3; channel++)
            color[channel] = value_at(&stored, x, y, stored.channels < 3 ? 0 : channel) >> shift;
        if (channels == 1)
            color[0] =
                (int)round((19595. * color[0] + 38470. * color[1] + 7471. * color[2]) / 65536);
        for (int channel = 0; channel < channels; channel++)
            set_value(&result, x, y, channel, color[channel] * factor);
    }
    return result;
}

START_TEST(every_stored_format_gives_every_asked_format)
{
    const int width = random_int(1, 40) + _i, height = random_int(1, 40);
    const fdl_view stored = random_picture(width, height, 1 + _i % 4, 1 + _i / 4 % 2);
    const fdl_bytes file = encode_png(stored, (png_recipe){.interlaced = _i / 8});
    for (int i = 0; i < 4; i++) {
        const request asked = {.channels = i % 2 ? 1 : 3, .depth = 1 + i / 2};
        const fdl_view expected = converted(stored, asked.channels, asked.depth);
        ck_assert_int_eq(largest_difference(decode(file, asked), expected), 0);
        ck_assert(try_to_decode(file, asked).header.depth_cut == (stored.depth > asked.depth));
        expect_exact_regions(file, asked, 10);
    }
}
END_TEST

START_TEST(sixteen_bits_are_scaled_and_never_clipped)
{
    uint16_t deep[] = {0, 32896, 65535};
    uint8_t shallow[] = {0, 128, 255};
    const fdl_bytes file = encode_png((fdl_view){(uint8_t *)deep, 6, 3, 1, 1, 2}, (png_recipe){0});
    const fdl_view picture = decode(file, (request){.channels = 1});
    ck_assert_int_eq(largest_difference(picture, (fdl_view){shallow, 3, 3, 1, 1, 1}), 0);
}
END_TEST

START_TEST(a_palette_is_looked_up_and_its_transparency_dropped)
{
    uint8_t indices[] = {0, 9}, colors[] = {0, 255, 7, 9, 246, 7};
    const fdl_bytes file =
        encode_png((fdl_view){indices, 2, 2, 1, 1, 1}, (png_recipe){.palette = true});
    const fdl_view picture = decode(file, (request){0});
    ck_assert_int_eq(largest_difference(picture, (fdl_view){colors, 6, 2, 1, 3, 1}), 0);
}
END_TEST

START_TEST(a_cut_or_a_changed_byte_is_found_outside_the_region)
{
    const fdl_bytes file = encode_png(random_picture(9, 20, 3, 1), (png_recipe){.interlaced = _i});
    const request corner = {.region = {0, 0, 1, 1}};
    for (size_t size = 4; size < file.size; size++)
        expect_refusal(cut_to(file, size), corner, "the PNG is cut off");
    const size_t end = offset_of(file, LITERAL("IEND")) - 4;
    for (size_t offset = offset_of(file, LITERAL("IDAT")); offset < end; offset++) {
        const uint8_t changed = file.data[offset] ^ 4;
        expect_refusal(edited(file, offset, 1, (fdl_bytes){&changed, 1}), corner, "PNG");
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_stored_format_gives_every_asked_format, 0, 16);
    tcase_add_test(tests, sixteen_bits_are_scaled_and_never_clipped);
    tcase_add_test(tests, a_palette_is_looked_up_and_its_transparency_dropped);
    tcase_add_loop_test(tests, a_cut_or_a_changed_byte_is_found_outside_the_region, 0, 2);
}
