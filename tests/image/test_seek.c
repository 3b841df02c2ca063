/* Decoding by a seek index. The oracle is libjpeg-turbo's decode of the whole picture. */
#include "core/base.h"
#include "outcome.h"
#include "pictures.h"
#include "seekable.h"
#include "support/suite.h"

static request on_isa(int isa)
{
    return (request){.isa = test_isa(isa)};
}

static void expect_regions(fdl_bytes file, request asked, fdl_view whole, int count)
{
    for (int i = 0; i < count; i++) {
        const fdl_rect rect = asked.region = i == 0 ? (fdl_rect){0, 0, whole.width, whole.height}
                                                    : random_rect(whole.width, whole.height);
        ck_assert_msg(largest_difference(decode(file, asked), fdl_view_crop(whole, rect)) == 0,
                      "%d x %d at %d, %d of %d x %d differs", rect.width, rect.height, rect.x,
                      rect.y, whole.width, whole.height);
    }
}

START_TEST(regions_equal_the_whole)
{
    for (int i = 0; i < (SANITIZED ? 100 : 600); i++) {
        const fdl_bytes file = random_jpeg(i % 50 ? 100 : 500);
        request asked = on_isa(_i);
        asked.channels = i % 5 ? 3 : 1;
        asked.depth = i % 7 ? 1 : 2;
        const fdl_view whole = decode(file, asked);
        asked.index = random_seek_index(file);
        expect_regions(file, asked, whole, 8);
    }
}
END_TEST

START_TEST(every_small_size_is_exact_in_every_subsampling)
{
    const jpeg_recipe recipe = {1 + (_i > 0), 1 + (_i > 1)};
    for (int width = 1; width <= 34; width++) {
        for (int height = 1; height <= 18; height++) {
            const fdl_bytes file = encode_jpeg(random_picture(width, height, 3, 1), recipe);
            request asked = on_isa((width + height) % TEST_ISAS);
            const fdl_view whole = decode(file, asked);
            asked.index = seek_index_of(file, SIZE_MAX);
            ck_assert((asked.index.size > 0) == (recipe.sampling_x == 1 || width >= 5));
            expect_regions(file, asked, whole, 2);
        }
    }
}
END_TEST

START_TEST(other_files_get_no_index)
{
    const fdl_view picture = random_picture(40, 40, 3, 1);
    const fdl_bytes plain = encode_jpeg(picture, (jpeg_recipe){0});
    const fdl_bytes files[] = {
        encode_jpeg(picture, (jpeg_recipe){.progressive = true}),
        encode_jpeg(picture, (jpeg_recipe){.arithmetic = true}),
        encode_jpeg(picture, (jpeg_recipe){.scan_per_component = true}),
        encode_jpeg(picture, (jpeg_recipe){1, 2}),
        encode_jpeg(picture, (jpeg_recipe){4, 1}),
        encode_jpeg(random_picture(40, 40, 4, 1), (jpeg_recipe){0}),
        encode_png(picture, (png_recipe){0}),
        edited(plain, plain.size - 2, 0, LITERAL("junk")),
    };
    for (size_t i = 0; i < FDL_LENGTH(files); i++)
        ck_assert_uint_eq(seek_index_of(files[i], SIZE_MAX).size, 0);
    for (size_t size = 0; size < plain.size; size += 1 + (plain.size - size) / 20)
        ck_assert_uint_eq(seek_index_of(cut_to(plain, size), SIZE_MAX).size, 0);
    ck_assert_uint_gt(seek_index_of(join(plain, LITERAL("junk")), SIZE_MAX).size, 0);
}
END_TEST

START_TEST(a_damaged_file_gets_an_index_only_if_that_changes_no_pixel)
{
    int indexed = 0;
    for (int i = 0; i < (SANITIZED ? 400 : 3000); i++) {
        const fdl_bytes sound = random_jpeg(30);
        const size_t at = (size_t)random_int(2, (int)sound.size - 1);
        const uint8_t byte = (uint8_t)(sound.data[at] ^ 1 << random_int(0, 7));
        const fdl_bytes file = edited(sound, at, 1, (fdl_bytes){&byte, 1});
        request asked = on_isa(i % TEST_ISAS);
        asked.index = seek_index_of(file, SIZE_MAX);
        if (asked.index.size > 0) {
            expect_regions(file, asked, decode(file, on_isa(FDL_ISA_AVX2)), 2);
            indexed++;
        }
    }
    ck_assert_int_gt(indexed, 100);
}
END_TEST

/* What stays within the sizes of its codes cannot be told from sound data. */
START_TEST(damage_after_indexing_is_mostly_found_and_stays_in_bounds)
{
    enum {
        ROUNDS = 1000
    };
    int refused = 0;
    for (int i = 0; i < ROUNDS; i++) {
        fdl_bytes file = random_jpeg(50);
        request asked = on_isa(_i);
        asked.index = random_seek_index(file);
        const fdl_image_header header = try_to_decode(file, asked).header;
        damage(&file, &asked.index);
        asked.region = i % 2 ? random_rect(header.width, header.height) : asked.region;
        const outcome result = try_to_decode(file, asked);
        ck_assert(result.status == FDL_OK || strstr(result.error.message, "seek index"));
        refused += result.status == FDL_ERROR_DATA;
    }
    ck_assert_int_gt(refused, ROUNDS / 2);
}
END_TEST

/* These files have enough segments for the lanes of AVX-512. */
START_TEST(lanes_and_interleaved_readers_agree_about_damage)
{
    skip_without_vector_code();
    int accepted = 0;
    for (int i = 0; i < (SANITIZED ? 20 : 100); i++) {
        const fdl_bytes sound = random_jpeg(200), index = random_seek_index(sound);
        for (int round = 0; round < 8; round++) {
            fdl_bytes file = sound;
            request asked = on_isa(FDL_ISA_AVX2);
            asked.index = index;
            damage(&file, &asked.index);
            const outcome expected = try_to_decode(file, asked);
            asked.isa = test_isa(FDL_ISA_AVX512);
            const outcome result = try_to_decode(file, asked);
            ck_assert_int_eq(result.status, expected.status);
            if (result.status == FDL_OK) {
                ck_assert_int_eq(largest_difference(result.picture, expected.picture), 0);
                accepted++;
            }
        }
    }
    ck_assert_int_gt(accepted, 0);
}
END_TEST

/* Bytes are mostly stuffed ones, so that those fall on every place of a vector. */
START_TEST(stuffing_is_removed_as_in_plain_c)
{
    skip_without_vector_code();
    for (int i = 0; i < 2000; i++) {
        const int size = random_int(1, 200);
        uint8_t *bytes = test_memory((size_t)size), *plain = test_memory((size_t)size);
        for (int at = 0; at < size; at++) {
            const bool is_stuffed = at > 0 && bytes[at - 1] == 0xff && random_int(0, 99);
            bytes[at] = is_stuffed ? 0 : (uint8_t)(random_int(0, 1) ? 0xff : random_int(0, 2));
        }
        const uint8_t *plain_rest = bytes, *rest = bytes;
        const size_t length =
            (size_t)(test_kernels(FDL_ISA_C)->unstuff(&plain_rest, bytes + size, plain) - plain);
        uint8_t *copy = test_memory(length);
        ck_assert(test_kernels(FDL_ISA_AVX512)->unstuff(&rest, bytes + size, copy) ==
                  copy + length);
        ck_assert(rest == plain_rest && memcmp(copy, plain, length) == 0);
    }
}
END_TEST

START_TEST(a_cut_or_foreign_index_is_refused)
{
    const fdl_view picture = random_picture(90, 40, 3, 1);
    const fdl_bytes file = encode_jpeg(picture, (jpeg_recipe){0});
    const fdl_bytes index = seek_index_of(file, SIZE_MAX);
    for (size_t size = 1; size < index.size; size++)
        expect_refusal(file, (request){.index = cut_to(index, size)}, "seek index");
    expect_refusal(cut_to(file, file.size - 9), (request){.index = index}, "seek index");
    expect_refusal(encode_jpeg(picture, (jpeg_recipe){.quality = 95}), (request){.index = index},
                   "seek index");
    expect_refusal(encode_png(picture, (png_recipe){0}), (request){.index = index},
                   "no baseline JPEG");
}
END_TEST

START_TEST(every_colour_is_converted_as_in_plain_c)
{
    skip_without_vector_code();
    uint8_t planes[3][256 + FDL_ROW_SLACK] = {0}, rgb[TEST_ISAS][3 * (256 + FDL_ROW_SLACK)];
    for (int pair = 0; pair < 1 << 16; pair += SANITIZED ? 37 : 1) {
        for (int x = 0; x < 256; x++)
            planes[0][x] = (uint8_t)x;
        memset(planes[1], pair >> 8, 256);
        memset(planes[2], pair & 255, 256);
        for (int isa = 0; isa < TEST_ISAS; isa++) {
            test_kernels(isa)->ycc_to_rgb(planes[0], planes[1], planes[2], 256, rgb[isa]);
            if (memcmp(rgb[0], rgb[isa], 3 * (size_t)256) != 0)
                ck_abort_msg("blue %d and red %d differ", pair >> 8, pair & 255);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, regions_equal_the_whole, 0, TEST_ISAS);
    tcase_add_loop_test(tests, every_small_size_is_exact_in_every_subsampling, 0, 3);
    tcase_add_test(tests, other_files_get_no_index);
    tcase_add_test(tests, a_damaged_file_gets_an_index_only_if_that_changes_no_pixel);
    tcase_add_loop_test(tests, damage_after_indexing_is_mostly_found_and_stays_in_bounds, 0,
                        TEST_ISAS);
    tcase_add_test(tests, lanes_and_interleaved_readers_agree_about_damage);
    tcase_add_test(tests, stuffing_is_removed_as_in_plain_c);
    tcase_add_test(tests, a_cut_or_foreign_index_is_refused);
    tcase_add_test(tests, every_colour_is_converted_as_in_plain_c);
}
