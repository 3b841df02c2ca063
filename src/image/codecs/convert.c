#include "image/codecs/convert.h"

#include "core/base.h"
#include "core/error.h"
#include "image/codecs/values.h"

fdl_status fdl_pixels_allocate(fdl_view *view, fdl_arena *scratch, fdl_error *error)
{
    size_t size;
    if (__builtin_mul_overflow(fdl_view_row_size(view), (size_t)view->height, &size))
        return fdl_fail_memory(error);
    view->stride = (ptrdiff_t)fdl_view_row_size(view);
    view->pixels = fdl_arena_alloc(scratch, size);
    return view->pixels ? FDL_OK : fdl_fail_memory(error);
}

static inline uint32_t white_at(int depth)
{
    return depth == 1 ? UINT8_MAX : UINT16_MAX;
}

static inline void row_from_cmyk(uint8_t *row, size_t width, int depth)
{
    const uint32_t white = white_at(depth);
    for (size_t x = 0; x < width; x++) {
        const uint32_t light = fdl_value_get(row, 4 * x + 3, depth);
        for (size_t channel = 0; channel < 3; channel++)
            fdl_value_set(row, 3 * x + channel, depth,
                          (fdl_value_get(row, 4 * x + channel, depth) * light + white / 2) / white);
    }
}

void fdl_convert_cmyk_to_rgb(fdl_view *view)
{
    for (int y = 0; y < view->height; y++) {
        if (view->depth == 1) /* a constant makes the division cheap */
            row_from_cmyk(fdl_view_row(view, y), (size_t)view->width, 1);
        else
            row_from_cmyk(fdl_view_row(view, y), (size_t)view->width, 2);
    }
    view->channels = 3;
}

/* The weights of ITU-R BT.601, in 16 bits. */
static inline void row_to_grey(uint8_t *row, size_t width, int depth)
{
    for (size_t x = 0; x < width; x++) {
        const uint32_t luma = 19595 * fdl_value_get(row, 3 * x, depth) +
                              38470 * fdl_value_get(row, 3 * x + 1, depth) +
                              7471 * fdl_value_get(row, 3 * x + 2, depth);
        fdl_value_set(row, x, depth, (luma + 0x8000) >> 16);
    }
}

void fdl_convert_rgb_to_grey(fdl_view *view)
{
    for (int y = 0; y < view->height; y++)
        row_to_grey(fdl_view_row(view, y), (size_t)view->width, view->depth);
    view->channels = 1;
}

void fdl_convert_invert(fdl_view *view)
{
    const size_t size = fdl_view_row_size(view);
    for (int y = 0; y < view->height; y++) {
        uint8_t *row = fdl_view_row(view, y);
        for (size_t i = 0; i < size; i++)
            row[i] = (uint8_t)~row[i];
    }
}

void fdl_convert_divide_by_alpha(fdl_view *view)
{
    const size_t colours = (size_t)--view->channels;
    const int depth = view->depth;
    const uint32_t white = white_at(depth);
    for (int y = 0; y < view->height; y++) {
        uint8_t *row = fdl_view_row(view, y);
        for (size_t x = 0; x < (size_t)view->width; x++) {
            const size_t first = x * (colours + 1);
            const uint32_t alpha = fdl_value_get(row, first + colours, depth);
            for (size_t i = 0; i < colours; i++) {
                const uint32_t value =
                    alpha ? fdl_value_get(row, first + i, depth) * white / alpha : 0;
                fdl_value_set(row, x * colours + i, depth, FDL_MIN(value, white));
            }
        }
    }
}

void fdl_convert_keep_high_bytes(fdl_view *view)
{
    view->depth = 1;
    const size_t length = fdl_view_row_size(view);
    for (int y = 0; y < view->height; y++) {
        uint8_t *row = fdl_view_row(view, y);
        for (size_t i = 0; i < length; i++)
            row[i] = (uint8_t)(fdl_value_get(row, i, 2) >> 8);
    }
}

fdl_status fdl_convert_palette(fdl_view *view, const fdl_palette *palette, fdl_arena *scratch,
                               fdl_error *error)
{
    const fdl_view indexes = *view;
    view->channels = 3;
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    for (int y = 0; y < indexes.height; y++) {
        const uint8_t *from = fdl_view_row(&indexes, y);
        uint8_t *to = fdl_view_row(view, y);
        const size_t last = (size_t)indexes.width - 1;
        for (size_t x = 0; x < last; x++) /* the next pixel overwrites the padding */
            memcpy(to + 3 * x, palette->colours[from[x]], sizeof *palette->colours);
        memcpy(to + 3 * last, palette->colours[from[last]], 3);
    }
    return FDL_OK;
}

fdl_status fdl_convert_grey_to_rgb(fdl_view *view, fdl_arena *scratch, fdl_error *error)
{
    const fdl_view grey = *view;
    view->channels = 3;
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    for (int y = 0; y < grey.height; y++) {
        const uint8_t *from = fdl_view_row(&grey, y);
        uint8_t *to = fdl_view_row(view, y);
        for (size_t x = 0; x < (size_t)grey.width; x++) {
            const uint32_t value = fdl_value_get(from, x, grey.depth);
            for (size_t channel = 0; channel < 3; channel++)
                fdl_value_set(to, 3 * x + channel, grey.depth, value);
        }
    }
    return FDL_OK;
}

fdl_status fdl_convert_to_16_bits(fdl_view *view, fdl_arena *scratch, fdl_error *error)
{
    const fdl_view source = *view;
    view->depth = 2;
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    const size_t length = fdl_view_row_size(&source);
    for (int y = 0; y < source.height; y++) {
        const uint8_t *from = fdl_view_row(&source, y);
        uint8_t *to = fdl_view_row(view, y);
        for (size_t i = 0; i < length; i++)
            fdl_value_set(to, i, 2, from[i] * 257U);
    }
    return FDL_OK;
}
