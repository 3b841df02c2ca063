/* What holds in every format. */
#include <glob.h>
#include <malloc.h>
#include <stdio.h>

#include "encoders.h"
#include "image/codecs/exif.h"
#include "outcome.h"
#include "pictures.h"
#include "support/suite.h"

enum format {
    JPEG,
    PROGRESSIVE_JPEG,
    PNG,
    PNG_WITH_LATE_EXIF,
    WEBP,
    FORMAT_COUNT
};

static const request whole = {0};

static fdl_bytes noise_file(enum format format, int width, int height, fdl_bytes exif)
{
    const fdl_view picture = random_picture(width, height, 3, 1);
    if (format == WEBP)
        return encode_webp(picture, (webp_recipe){.exif = exif});
    if (format >= PNG)
        return encode_png(picture, (png_recipe){.exif = exif, .exif_after_pixels = format != PNG});
    return encode_jpeg(picture, (jpeg_recipe){2, 2, .progressive = format != JPEG, .exif = exif});
}

/* EXIF defines each orientation by the sides on which the first stored row and column are seen. */
static fdl_view upright(fdl_view stored, int orientation)
{
    static const char *const sides[] = {"TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"};
    const char *side = sides[orientation - 1];
    const bool turned = side[0] == 'L' || side[0] == 'R';
    const fdl_view seen =
        blank_picture(turned ? stored.height : stored.width, turned ? stored.width : stored.height,
                      stored.channels, stored.depth);
    for (int i = 0; i < stored.width * stored.height; i++) {
        const int column = i % stored.width, row = i / stored.width;
        const int x = turned ? row : column, y = turned ? column : row;
        for (int channel = 0; channel < stored.channels; channel++)
            set_value(&seen, strchr(side, 'R') ? seen.width - 1 - x : x,
                      strchr(side, 'B') ? seen.height - 1 - y : y, channel,
                      value_at(&stored, column, row, channel));
    }
    return seen;
}

START_TEST(pictures_come_out_upright_unless_asked_not_to)
{
    for (int i = 0; i < 8 * 4; i++) {
        const int orientation = 1 + i % 8;
        const fdl_bytes file = noise_file(_i, 19, 37, exif_with_orientation(orientation, i % 3));
        request asked = {.channels = i / 8 % 2 ? 1 : 3, .depth = 1 + i / 16};
        const fdl_view picture = decode(file, asked);
        expect_exact_regions(file, asked, 3);
        asked.ignore_exif = true;
        const fdl_view stored = decode(file, asked);
        ck_assert_int_eq(stored.width, 19);
        ck_assert_int_eq(largest_difference(picture, upright(stored, orientation)), 0);
    }
}
END_TEST

START_TEST(malformed_exif_is_ignored)
{
    ck_assert_int_eq(fdl_exif_orientation(exif_with_orientation(0, _i)), 1);
    ck_assert_int_eq(fdl_exif_orientation(exif_with_orientation(9, _i)), 1);
    const fdl_bytes exif = exif_with_orientation(6, _i);
    ck_assert_int_eq(fdl_exif_orientation(exif), 6);
    for (size_t offset = 0; offset < exif.size; offset++) {
        const int cut = fdl_exif_orientation(cut_to(exif, offset));
        const int changed = fdl_exif_orientation(edited(exif, offset, 1, LITERAL("\xff")));
        ck_assert(cut == 1 || cut == 6);
        ck_assert(changed == 1 || changed == 6);
    }
}
END_TEST

START_TEST(too_many_pixels_are_refused_before_memory_is_taken)
{
    const fdl_bytes file = noise_file(_i, 300, 200, (fdl_bytes){0});
    decode(file, (request){.max_pixels = 60000});
    const request limited = {.max_pixels = 59999};
    expect_refusal(file, limited, "300 x 200");
    expect_refusal(file, limited, "59999; raise `max_pixels`");
    ck_assert_uint_lt(try_to_decode(file, limited).scratch_size, 10000);
}
END_TEST

START_TEST(other_content_is_named)
{
    expect_refusal(LITERAL(""), whole, "an empty file");
    expect_refusal(LITERAL("....ftypheic"), whole, "a HEIC image");
    expect_refusal(LITERAL("BMW makes cars, and this is text"), whole, "unknown");
    expect_refusal(LITERAL("P7\nWIDTH 1"), whole, "a PAM image");
    expect_refusal(LITERAL("\xef\xbb\xbf\n<!DOCTYPE html>"), whole, "HTML");
    expect_refusal(LITERAL("RIFF....WAVE"), whole, "unknown");
    expect_refusal(LITERAL("\xff"), whole, "JPEG, PNG, WebP, BMP, GIF, TIFF and PNM");
}
END_TEST

static fdl_bytes with_random_damage(fdl_bytes file)
{
    for (int count = random_int(0, 2); count > 0; count--) {
        const uint8_t byte = (uint8_t)random_int(0, 255);
        const size_t offset = (size_t)random_int(0, (int)file.size - 1);
        file = edited(file, offset, 1, (fdl_bytes){&byte, 1});
    }
    return file;
}

START_TEST(results_do_not_depend_on_earlier_images_good_or_bad)
{
    fdl_bytes files[FORMAT_COUNT];
    for (int format = 0; format < FORMAT_COUNT; format++)
        files[format] = noise_file(format, 17, 18, exif_with_orientation(2 + format, false));
    const request fresh = {.max_pixels = 20000}, reused = {.decoder = new_decoder(fresh)};
    int refused = 0;
    for (int i = 0; i < 3000; i++) {
        if (i % 4 == 0) { /* an image that is dropped after its header */
            const fdl_bytes file = files[i % FORMAT_COUNT];
            fdl_arena scratch = {0};
            fdl_image_header header;
            fdl_decode_header(reused.decoder, file.data, file.size, &scratch, &header, NULL);
            fdl_arena_free(&scratch);
        }
        const fdl_bytes file = with_random_damage(files[random_int(0, FORMAT_COUNT - 1)]);
        const outcome expected = try_to_decode(file, fresh), got = try_to_decode(file, reused);
        ck_assert(got.status == FDL_OK || got.status == FDL_ERROR_DATA);
        ck_assert_str_eq(got.error.message, expected.error.message);
        ck_assert_int_eq(largest_difference(got.picture, expected.picture), 0);
        refused += got.status != FDL_OK;
    }
    ck_assert_msg(refused > 300 && refused < 2700, "%d were refused", refused);
    fdl_decoder_free(reused.decoder);
}
END_TEST

/* Neither library is given the chance to free anything, so what it took would still be in use. */
START_TEST(jpeg_and_png_take_nothing_from_the_heap)
{
    const fdl_bytes file = noise_file(_i, 100, 100, (fdl_bytes){0});
    fdl_decoder *decoder = new_decoder(whole);
    fdl_arena scratch = {0};
    fdl_arena_alloc(&scratch, 1 << 20);
    fdl_arena_reset(&scratch);

    const size_t before = mallinfo2().uordblks;
    fdl_image_header header;
    fdl_view view;
    const bool decoded =
        fdl_decode_header(decoder, file.data, file.size, &scratch, &header, NULL) == FDL_OK &&
        fdl_decode_region(decoder, 1, (fdl_rect){9, 9, 80, 80}, &view, NULL) == FDL_OK;
    const size_t after = mallinfo2().uordblks;
    ck_assert(decoded);
    ck_assert_uint_eq(after, before);
    fdl_arena_free(&scratch);
    fdl_decoder_free(decoder);
}
END_TEST

static fdl_bytes read_file(const char *path)
{
    FILE *stream = fopen(path, "rb");
    ck_assert_ptr_nonnull(stream);
    fseek(stream, 0, SEEK_END);
    const size_t size = (size_t)ftell(stream);
    rewind(stream);
    uint8_t *data = test_memory(size);
    ck_assert_uint_eq(fread(data, 1, size, stream), size);
    fclose(stream);
    return (fdl_bytes){data, size};
}

START_TEST(public_files_decode_by_region_or_are_refused_by_name)
{
    char pattern[4200];
    snprintf(pattern, sizeof pattern, "%s/*/*.{jpg,mpo,png,webp,bmp,gif,tif,ppm}",
             shared_data("images"));
    glob_t found;
    ck_assert_int_eq(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (strstr(path, "/monkey12.jpg"))
            expect_refusal(read_file(path), whole, "12-bit JPEG");
        else if (strstr(path, "/ultrahdr.jpg"))
            expect_refusal(read_file(path), (request){.region = {0, 0, 1, 1}}, "cut off");
        else
            expect_exact_regions(read_file(path), whole, 4);
    }
    globfree(&found);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, pictures_come_out_upright_unless_asked_not_to, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, malformed_exif_is_ignored, 0, 2);
    tcase_add_loop_test(tests, too_many_pixels_are_refused_before_memory_is_taken, 0, FORMAT_COUNT);
    tcase_add_test(tests, other_content_is_named);
    tcase_add_test(tests, results_do_not_depend_on_earlier_images_good_or_bad);
    tcase_add_loop_test(tests, jpeg_and_png_take_nothing_from_the_heap, JPEG, WEBP);
    tcase_add_test(tests, public_files_decode_by_region_or_are_refused_by_name);
}
