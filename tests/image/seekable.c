#include "seekable.h"

#include "core/base.h"
#include "outcome.h"
#include "pictures.h"
#include "support/suite.h"

/* Noise gives long blocks and long codes, and a slope gives blocks that end at once. */
static fdl_view random_content(int width, int height, int channels)
{
    const fdl_view picture = random_picture(width, height, channels, 1);
    const int smooth_rows = random_int(0, height), slope = random_int(0, 9);
    for (int i = 0; i < smooth_rows * width; i++)
        for (int channel = 0; channel < channels; channel++)
            set_value(&picture, i % width, i / width, channel,
                      (i % width * slope + i / width * channel + 90 * channel) % 256);
    return picture;
}

fdl_bytes random_jpeg(int longest_side)
{
    const int longest = random_int(0, 3) ? longest_side : FDL_MIN(longest_side, 9);
    const int width = random_int(1, longest), height = random_int(1, longest);
    jpeg_recipe recipe = {.sampling_x = width < 5 ? 1 : random_int(1, 2)};
    recipe.sampling_y = random_int(1, recipe.sampling_x);
    recipe.quality = random_int(0, 4) ? random_int(5, 100) : 100;
    recipe.optimized = random_int(0, 1);
    recipe.restart_interval = random_int(0, 1) ? random_int(1, 20) : 0;
    recipe.exif = exif_with_orientation(random_int(1, 8), false);
    return encode_jpeg(random_content(width, height, random_int(0, 3) ? 3 : 1), recipe);
}

fdl_bytes seek_index_of(fdl_bytes file, size_t most_bytes)
{
    fdl_decoder *decoder = new_decoder((request){0});
    fdl_arena scratch = {0};
    fdl_bytes index;
    ck_assert_int_eq(fdl_decode_index(decoder, file, most_bytes, &scratch, &index, NULL), FDL_OK);
    ck_assert_uint_le(index.size, most_bytes);
    index = index.size > 0 ? cut_to(index, index.size) : index;
    fdl_arena_free(&scratch);
    fdl_decoder_free(decoder);
    return index;
}

fdl_bytes random_seek_index(fdl_bytes file)
{
    const fdl_bytes closest = seek_index_of(file, SIZE_MAX);
    ck_assert_uint_gt(closest.size, 0);
    const fdl_bytes wider = seek_index_of(file, (size_t)random_int(0, (int)closest.size));
    return wider.size > 0 ? wider : closest;
}

void damage(fdl_bytes *file, fdl_bytes *index)
{
    fdl_bytes *target = random_int(0, 1) ? file : index;
    const int first = target == file ? (int)fdl_seek_header_size(*file, *index) : 0;
    for (int count = random_int(1, 4); count > 0; count--) {
        const size_t at = (size_t)random_int(first, (int)target->size - 1);
        const uint8_t choices[] = {0, 0xff, (uint8_t)random_int(0, 255),
                                   (uint8_t)(target->data[at] ^ 1 << random_int(0, 7))};
        *target = edited(*target, at, 1, (fdl_bytes){&choices[random_int(0, 3)], 1});
    }
}
