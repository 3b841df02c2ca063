#include "core/base.h"
#include "encoders.h"
#include "outcome.h"
#include "pictures.h"
#include "support/suite.h"

#define START_OF_SCAN LITERAL("\xff\xda")
#define HUFFMAN_TABLE LITERAL("\xff\xc4")
#define QUANTIZATION_TABLE LITERAL("\xff\xdb")

static const int samplings[][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1},
                                   {1, 4}, {4, 2}, {2, 4}, {3, 1}, {3, 2}};

static const jpeg_recipe codings[] = {
    {0},
    {.optimized = true},
    {.restart_interval = 3},
    {.progressive = true},
    {.progressive = true, .restart_interval = 2},
    {.scan_per_component = true},
    {.arithmetic = true},
    {.arithmetic = true, .progressive = true},
};

static const request whole = {0}, corner = {.region = {0, 0, 1, 1}};

static fdl_bytes noise_jpeg(jpeg_recipe recipe)
{
    return encode_jpeg(random_picture(24, 40, 3, 1), recipe);
}

static void expect_same_pixels(fdl_bytes odd, fdl_bytes original)
{
    ck_assert_int_eq(largest_difference(decode(odd, whole), decode(original, whole)), 0);
    expect_exact_regions(odd, whole, 2);
}

static size_t segment_size(fdl_bytes file, size_t marker)
{
    return 2 + ((size_t)file.data[marker + 2] << 8 | file.data[marker + 3]);
}

static fdl_bytes without_segments(fdl_bytes file, fdl_bytes marker, int count)
{
    for (int i = 0; i < count; i++) {
        const size_t offset = offset_of(file, marker);
        file = edited(file, offset, segment_size(file, offset), LITERAL(""));
    }
    return file;
}

START_TEST(regions_equal_the_whole_in_every_subsampling)
{
    for (int i = 0; i < 64; i++) {
        jpeg_recipe recipe = codings[i % FDL_LENGTH(codings)];
        recipe.sampling_x = samplings[_i][0];
        recipe.sampling_y = samplings[_i][1];
        recipe.exif = exif_with_orientation(1 + i / 8, false);
        const int longest = random_int(0, 2) ? 130 : 10;
        const int width = random_int(1, longest), height = random_int(1, longest);
        const fdl_view picture = random_picture(width, height, random_int(0, 7) ? 3 : 1, 1);
        expect_exact_regions(encode_jpeg(picture, recipe), whole, i % 8 < 3 ? 16 : 2);
    }
}
END_TEST

static fdl_view flat_picture(int channels, const int *color)
{
    const fdl_view picture = blank_picture(16, 16, channels, 1);
    for (int i = 0; i < 16 * 16; i++)
        for (int channel = 0; channel < channels; channel++)
            set_value(&picture, i % 16, i / 16, channel, color[channel]);
    return picture;
}

START_TEST(every_color_space_gives_the_true_color)
{
    const fdl_view rgb = flat_picture(3, (int[]){200, 100, 40});
    const fdl_view inverted_cmyk = flat_picture(4, (int[]){255, 128, 51, 200});
    const fdl_bytes files[] = {
        encode_jpeg(rgb, (jpeg_recipe){0}),
        encode_jpeg(inverted_cmyk, (jpeg_recipe){0}),
        encode_jpeg(inverted_cmyk, (jpeg_recipe){.ycck = true}),
    };
    const fdl_view grey = flat_picture(1, (int[]){123});
    for (size_t i = 0; i < FDL_LENGTH(files); i++) {
        ck_assert_int_le(largest_difference(decode(files[i], whole), rgb), 2);
        ck_assert_int_le(largest_difference(decode(files[i], (request){.channels = 1}), grey), 1);
    }
    const fdl_view spread = decode(encode_jpeg(grey, (jpeg_recipe){0}), whole);
    ck_assert_int_le(largest_difference(spread, flat_picture(3, (int[]){123, 123, 123})), 1);
    expect_exact_regions(encode_jpeg(random_picture(50, 50, 4, 1),
                                     (jpeg_recipe){.sampling_x = 2, .sampling_y = 2, .ycck = true}),
                         whole, 20);
}
END_TEST

/* It has a thumbnail, whose end marker says nothing about the picture's. */
static fdl_bytes camera_jpeg(jpeg_recipe recipe)
{
    recipe.sampling_x = recipe.sampling_y = 2;
    recipe.exif = join(exif_with_orientation(1, true),
                       encode_jpeg(random_picture(1, 1, 1, 1), (jpeg_recipe){.optimized = true}));
    return noise_jpeg(recipe);
}

START_TEST(a_cut_is_found_wherever_the_region_falls)
{
    const fdl_bytes file = camera_jpeg(codings[_i]);
    for (size_t size = 2; size < file.size - 2; size++) {
        const request part = {.region = random_rect(24, 40)};
        expect_refusal(cut_to(file, size), size % 2 ? corner : part, "cut off");
    }
}
END_TEST

START_TEST(a_cut_is_found_before_zeros_or_another_picture)
{
    static const uint8_t zeros[8000];
    const fdl_bytes file = camera_jpeg(codings[_i]);
    for (size_t size = file.size / 2; size < file.size - 4; size += 7) {
        const fdl_bytes cut = cut_to(file, size);
        expect_refusal(join(cut, (fdl_bytes){zeros, sizeof zeros}), corner, "cut off");
        if (!codings[_i].arithmetic && cut.data[size - 1] != 0xff) /* they may stop at any marker */
            expect_refusal(join(cut, noise_jpeg(codings[0])), corner, "JPEG");
    }
}
END_TEST

START_TEST(a_cut_is_found_before_junk_that_decodes)
{
    enum {
        JUNK_SIZE = 20000
    };
    uint8_t *text = test_memory(JUNK_SIZE), *zeros = test_memory(JUNK_SIZE);
    for (int i = 0; i < JUNK_SIZE; i++) {
        text[i] = (uint8_t)random_int(' ', '~');
        zeros[i] = i == JUNK_SIZE - 1;
    }
    const fdl_bytes file = camera_jpeg(codings[_i]);
    const fdl_bytes junk[] = {{text, JUNK_SIZE}, {zeros, JUNK_SIZE}};
    for (size_t i = 0; i < FDL_LENGTH(junk); i++) {
        for (size_t size = file.size / 2; size < file.size - 4; size += 7)
            expect_refusal(join(cut_to(file, size), junk[i]), size % 2 ? corner : whole, "JPEG");
        expect_same_pixels(join(file, junk[i]), file);
    }
}
END_TEST

START_TEST(damage_that_would_leave_grey_is_an_error)
{
    const fdl_bytes file = noise_jpeg((jpeg_recipe){.restart_interval = 2});
    const size_t restart = offset_of(file, LITERAL("\xff\xd2"));
    expect_refusal(edited(file, restart - 40, 40, LITERAL("")), whole, "JPEG");
    expect_refusal(edited(file, restart, 2, LITERAL("\xff\xd5")), whole, "JPEG");
    expect_refusal(join(cut_to(file, restart), LITERAL("\xff\xd9")), whole, "JPEG");

    const fdl_bytes planes = noise_jpeg((jpeg_recipe){.scan_per_component = true});
    const size_t last_scan = offset_of(planes, LITERAL("\xff\xda\0\x08\1\3"));
    expect_refusal(join(cut_to(planes, last_scan), LITERAL("\xff\xd9")), whole, "cut off");
}
END_TEST

START_TEST(harmless_oddities_change_nothing)
{
    const fdl_bytes file = noise_jpeg(codings[_i]);
    const fdl_bytes stray = LITERAL("stray bytes that nothing asked for");
    expect_same_pixels(edited(file, offset_of(file, QUANTIZATION_TABLE), 0, stray), file);
    expect_same_pixels(edited(file, offset_of(file, LITERAL("JFIF")) + 5, 1, LITERAL("\7")), file);
    expect_same_pixels(edited(file, file.size - 2, 0, LITERAL("\xff\xff\xff\xfe\0\4hi")), file);
    expect_same_pixels(join(file, stray), file);
    expect_same_pixels(join(file, LITERAL("\0\0\0\0")), file);
    expect_same_pixels(join(file, cut_to(file, file.size / 2)), file);

    const size_t jfif = offset_of(file, LITERAL("\xff\xe0"));
    const fdl_bytes unknown_transform = LITERAL("\xff\xee\0\x0e"
                                                "Adobe\0\x64\0\0\0\0\x09");
    expect_same_pixels(edited(file, jfif, segment_size(file, jfif), unknown_transform), file);

    /* Only the end marker tells that an arithmetic code is complete. */
    if (!codings[_i].arithmetic) {
        expect_same_pixels(edited(file, file.size - 2, 0, stray), file);
        expect_same_pixels(edited(file, file.size - 2, 0, join(stray, LITERAL("\xff\xfe\0\4hi"))),
                           file);
        expect_same_pixels(edited(file, file.size - 2, 2, LITERAL("\r\n")), file);
        expect_same_pixels(cut_to(file, file.size - 2), file);
        expect_same_pixels(cut_to(file, file.size - 1), file);
    }
}
END_TEST

/* A restart interval that is never reached changes no data, but leaves all scans to libjpeg. */
static void expect_libjpegs_outcome(fdl_bytes file)
{
    const outcome got = try_to_decode(file, whole);
    const outcome wanted =
        try_to_decode(edited(file, 2, 0, LITERAL("\xff\xdd\0\4\xff\xff")), whole);
    ck_assert_int_eq(got.status, wanted.status);
    if (got.status == FDL_OK)
        ck_assert_int_eq(largest_difference(got.picture, wanted.picture), 0);
    else
        ck_assert_str_eq(got.error.message, wanted.error.message);
}

START_TEST(refinement_scans_give_what_libjpeg_gives)
{
    const jpeg_recipe recipe = {samplings[_i][0], samplings[_i][1], .quality = 100 - 11 * _i,
                                .progressive = true, .scan_per_coefficient = _i == 5};
    const fdl_bytes file = encode_jpeg(random_picture(21, 35, _i % 4 == 2 ? 1 : 3, 1), recipe);
    expect_libjpegs_outcome(file);
    const size_t first_scan = offset_of(file, START_OF_SCAN);
    for (int i = 0; i < 100; i++) {
        const size_t at = (size_t)random_int((int)first_scan, (int)file.size - 3);
        const uint8_t changed = (uint8_t)(file.data[at] ^ 1 << random_int(0, 7));
        expect_libjpegs_outcome(edited(file, at, (size_t)(i % 4 > 0), (fdl_bytes){&changed, 1}));
    }
    /* Without its later scans, the picture is smoothed. */
    for (size_t at = first_scan; _i != 5 && at + 1 < file.size; at++) {
        if (memcmp(file.data + at, HUFFMAN_TABLE.data, 2) == 0)
            expect_libjpegs_outcome(join(cut_to(file, at), LITERAL("\xff\xd9")));
    }
}
END_TEST

START_TEST(no_table_is_inherited_from_an_earlier_image)
{
    const fdl_bytes file = noise_jpeg(codings[0]), other = noise_jpeg(codings[1]);
    const request reused = {.decoder = new_decoder(whole)};
    decode(other, reused);
    const fdl_view video_frame = decode(without_segments(file, HUFFMAN_TABLE, 4), reused);
    ck_assert_int_eq(largest_difference(video_frame, decode(file, whole)), 0);
    expect_refusal(without_segments(file, QUANTIZATION_TABLE, 2), reused, "table");
    fdl_decoder_free(reused.decoder);
}
END_TEST

START_TEST(the_number_of_scans_is_bounded)
{
    const jpeg_recipe recipe = {.scan_per_coefficient = true};
    decode(encode_jpeg(random_picture(8, 8, 3, 1), recipe), whole);
    expect_refusal(encode_jpeg(random_picture(8, 8, 4, 1), recipe), whole, "more than 500 scans");
}
END_TEST

START_TEST(other_kinds_of_jpeg_are_refused)
{
    const fdl_bytes file = noise_jpeg(codings[0]);
    const size_t frame = offset_of(file, LITERAL("\xff\xc0")),
                 scan = offset_of(file, START_OF_SCAN);
    expect_refusal(edited(file, frame + 4, 1, LITERAL("\x0c")), whole, "12-bit JPEG");

    const fdl_bytes predicted = edited(file, scan + 11, 2, LITERAL("\1\0"));
    expect_refusal(edited(predicted, frame + 1, 1, LITERAL("\xc3")), whole, "lossless JPEG");
}
END_TEST

void add_tests(TCase *tests)
{
    const int coding_count = FDL_LENGTH(codings);
    tcase_add_loop_test(tests, regions_equal_the_whole_in_every_subsampling, 0,
                        FDL_LENGTH(samplings));
    tcase_add_test(tests, every_color_space_gives_the_true_color);
    tcase_add_loop_test(tests, a_cut_is_found_wherever_the_region_falls, 0, coding_count);
    tcase_add_loop_test(tests, a_cut_is_found_before_zeros_or_another_picture, 0, coding_count);
    tcase_add_loop_test(tests, a_cut_is_found_before_junk_that_decodes, 0, coding_count);
    tcase_add_test(tests, damage_that_would_leave_grey_is_an_error);
    tcase_add_loop_test(tests, harmless_oddities_change_nothing, 0, coding_count);
    tcase_add_loop_test(tests, refinement_scans_give_what_libjpeg_gives, 0, FDL_LENGTH(samplings));
    tcase_add_test(tests, no_table_is_inherited_from_an_earlier_image);
    tcase_add_test(tests, the_number_of_scans_is_bounded);
    tcase_add_test(tests, other_kinds_of_jpeg_are_refused);
}
