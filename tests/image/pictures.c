#include "pictures.h"

#include <stdlib.h>

#include "core/base.h"
#include "image/codecs/values.h"
#include "support/suite.h"

enum {
    FILLER = 0xa5
};

void *test_memory(size_t size)
{
    enum {
        MAX_PIECES = 1 << 17
    };
    __attribute__((used)) static void *pieces[MAX_PIECES]; /* what is reachable is no leak */
    static size_t count;
    if (count == MAX_PIECES || posix_memalign(&pieces[count], FDL_ALIGNMENT, size) != 0)
        abort();
    return memset(pieces[count++], FILLER, size);
}

int random_int(int low, int high)
{
    return (int)random_between(low, high);
}

fdl_rect random_rect(int width, int height)
{
    fdl_rect rect;
    rect.width = random_int(1, random_int(0, 2) ? width : FDL_MIN(width, 3));
    rect.height = random_int(1, random_int(0, 2) ? height : FDL_MIN(height, 3));
    rect.x = random_int(0, width - rect.width);
    rect.y = random_int(0, height - rect.height);
    return rect;
}

fdl_isa test_isa(int isa)
{
    return FDL_MIN((fdl_isa)isa, fdl_cpu_isa());
}

const fdl_kernels *test_kernels(int isa)
{
    return fdl_kernels_for(test_isa(isa));
}

void skip_without_vector_code(void)
{
    if (fdl_cpu_isa() == FDL_ISA_C)
        skip_test("this CPU runs no vector code");
}

fdl_view blank_picture(int width, int height, int channels, int depth)
{
    fdl_view picture = {.width = width, .height = height, .channels = channels, .depth = depth};
    const size_t row_size = fdl_view_row_size(&picture);
    const size_t stride = row_size + (size_t)(random_int(0, 1) ? 0 : random_int(1, 9));
    picture.stride = (ptrdiff_t)stride;
    picture.pixels = test_memory(stride * (size_t)(height - 1) + row_size);
    return picture;
}

fdl_view random_picture(int width, int height, int channels, int depth)
{
    const fdl_view picture = blank_picture(width, height, channels, depth);
    const int white = depth == 1 ? UINT8_MAX : UINT16_MAX;
    for (int y = 0; y < height; y++) {
        for (int i = 0; i < width * channels; i++) {
            const int value = random_int(-white, 2 * white);
            set_value(&picture, i / channels, y, i % channels, FDL_CLAMP(value, 0, white));
        }
    }
    return picture;
}

static size_t index_of(const fdl_view *picture, int x, int channel)
{
    const int stored = picture->mirrored ? picture->width - 1 - x : x;
    return (size_t)stored * (size_t)picture->channels + (size_t)channel;
}

int value_at(const fdl_view *picture, int x, int y, int channel)
{
    const size_t index = index_of(picture, x, channel);
    return (int)fdl_value_get(fdl_view_row(picture, y), index, picture->depth);
}

void set_value(const fdl_view *picture, int x, int y, int channel, int value)
{
    const size_t index = index_of(picture, x, channel);
    fdl_value_set(fdl_view_row(picture, y), index, picture->depth, (uint32_t)value);
}

int largest_difference(fdl_view a, fdl_view b)
{
    ck_assert_msg(a.width == b.width && a.height == b.height && a.channels == b.channels &&
                      a.depth == b.depth,
                  "the shapes differ");
    int largest = 0;
    for (int y = 0; y < a.height; y++) {
        for (int x = 0; x < a.width; x++) {
            for (int channel = 0; channel < a.channels; channel++) {
                const int apart = abs(value_at(&a, x, y, channel) - value_at(&b, x, y, channel));
                largest = FDL_MAX(largest, apart);
            }
        }
    }
    return largest;
}

bool gaps_are_untouched(fdl_view picture)
{
    for (int y = 0; y < picture.height - 1; y++)
        for (size_t i = fdl_view_row_size(&picture); i < (size_t)picture.stride; i++)
            if (fdl_view_row(&picture, y)[i] != FILLER)
                return false;
    return true;
}
