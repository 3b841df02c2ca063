#include "encoders.h"
#include "outcome.h"
#include "pictures.h"
#include "support/suite.h"

START_TEST(lossless_pixels_are_exact_and_alpha_is_dropped)
{
    const fdl_view stored = random_picture(21, 13, _i, 1), expected = blank_picture(21, 13, 3, 1);
    for (int i = 0; i < 21 * 13; i++)
        for (int channel = 0; channel < 3; channel++)
            set_value(&expected, i % 21, i / 21, channel,
                      value_at(&stored, i % 21, i / 21, channel));
    const fdl_view picture = decode(encode_webp(stored, (webp_recipe){0}), (request){0});
    ck_assert_int_eq(largest_difference(picture, expected), 0);
}
END_TEST

START_TEST(lossy_regions_equal_the_whole)
{
    const fdl_bytes file = encode_webp(random_picture(45, 37, _i, 1), (webp_recipe){.lossy = true});
    expect_exact_regions(file, (request){0}, 30);
}
END_TEST

START_TEST(an_animation_gives_its_first_frame_on_black)
{
    const fdl_view frame = random_picture(10, 7, 3, 1), expected = blank_picture(14, 11, 3, 1);
    for (int y = 0; y < 11; y++)
        for (int x = 0; x < 14; x++)
            for (int channel = 0; channel < 3; channel++)
                set_value(&expected, x, y, channel,
                          x < 4 || y < 4 ? 0 : value_at(&frame, x - 4, y - 4, channel));
    const fdl_view picture = decode(encode_webp(frame, (webp_recipe){.margin = 4}), (request){0});
    ck_assert_int_eq(largest_difference(picture, expected), 0);
}
END_TEST

START_TEST(a_cut_is_found_outside_the_region)
{
    const webp_recipe recipe = {.lossy = _i % 2, .margin = _i / 2 * 2};
    const fdl_bytes file = encode_webp(random_picture(9, 20, 3, 1), recipe);
    for (size_t size = 12; size < file.size; size++)
        expect_refusal(cut_to(file, size), (request){.region = {0, 0, 1, 1}}, "WebP is cut off");
}
END_TEST

START_TEST(a_tail_of_zeros_is_a_cut)
{
    const fdl_view picture = random_picture(150, 150, 3, 1);
    const fdl_bytes file = encode_webp(picture, (webp_recipe){.lossy = _i});
    uint8_t *zeros = memset(test_memory(file.size), 0, file.size);
    for (size_t tenths = 2; tenths < 10; tenths++) {
        const size_t lost = file.size * tenths / 10;
        expect_refusal(join(cut_to(file, file.size - lost), (fdl_bytes){zeros, lost}),
                       (request){.region = {0, 0, 1, 1}}, "WebP is cut off");
    }
    const fdl_view padded = decode(join(file, (fdl_bytes){zeros, file.size}), (request){0});
    ck_assert_int_eq(largest_difference(padded, decode(file, (request){0})), 0);
}
END_TEST

START_TEST(a_damaged_stream_is_an_error)
{
    const fdl_bytes file = encode_webp(random_picture(9, 20, 3, 1), (webp_recipe){0});
    const size_t stream = offset_of(file, LITERAL("VP8L")) + 8;
    const fdl_bytes junk = LITERAL("\xff\xff\xff\xff");
    expect_refusal(edited(file, stream, junk.size, junk), (request){0}, "WebP is damaged");
    expect_refusal(edited(file, stream + 5, junk.size, junk), (request){0}, "WebP is damaged");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lossless_pixels_are_exact_and_alpha_is_dropped, 3, 5);
    tcase_add_loop_test(tests, lossy_regions_equal_the_whole, 3, 5);
    tcase_add_test(tests, an_animation_gives_its_first_frame_on_black);
    tcase_add_loop_test(tests, a_cut_is_found_outside_the_region, 0, 4);
    tcase_add_loop_test(tests, a_tail_of_zeros_is_a_cut, 0, 2);
    tcase_add_test(tests, a_damaged_stream_is_an_error);
}
