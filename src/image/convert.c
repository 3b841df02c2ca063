#include "image/convert.h"

#include "core/error.h"
#include "image/values.h"

fdl_status fdl_pixels_allocate(fdl_view *view, fdl_arena *scratch, fdl_error *error)
{
    size_t size;
    if (__builtin_mul_overflow(fdl_view_row_size(view), (size_t)view->height, &size))
        return fdl_fail_memory(error);
    view->stride = (ptrdiff_t)fdl_view_row_size(view);
    view->pixels = fdl_arena_alloc(scratch, size);
    return view->pixels ? FDL_OK : fdl_fail_memory(error);
}

void fdl_convert_cmyk_to_rgb(fdl_view *view)
{
    const size_t width = (size_t)view->width;
    for (int y = 0; y < view->height; y++) {
        uint8_t *row = fdl_view_row(view, y);
        for (size_t x = 0; x < width; x++) {
            const unsigned light = row[4 * x + 3];
            for (size_t channel = 0; channel < 3; channel++)
                row[3 * x + channel] = (uint8_t)((row[4 * x + channel] * light + 127) / 255);
        }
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

fdl_status fdl_convert_deepen(fdl_view *view, fdl_arena *scratch, fdl_error *error)
{
    const fdl_view shallow = *view;
    view->depth = 2;
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    const size_t length = fdl_view_row_size(&shallow);
    for (int y = 0; y < shallow.height; y++) {
        const uint8_t *from = fdl_view_row(&shallow, y);
        uint8_t *to = fdl_view_row(view, y);
        for (size_t i = 0; i < length; i++)
            fdl_value_set(to, i, 2, from[i] * 257U);
    }
    return FDL_OK;
}
