/* Pixel memory for codecs, and the changes of pixel format that they share. */
#ifndef FDL_IMAGE_CODECS_CONVERT_H
#define FDL_IMAGE_CODECS_CONVERT_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/view.h"

typedef struct fdl_palette {
    uint8_t colours[256][3];
} fdl_palette;

/* From a row of values of 1 to 16 bits, each with its highest bit first. */
static inline uint32_t fdl_packed_value(const uint8_t *row, size_t index, int bits)
{
    const size_t start = index * (size_t)bits, end = start + (size_t)bits;
    uint32_t window = 0;
    for (size_t byte = start / 8; byte * 8 < end; byte++)
        window = window << 8 | row[byte];
    return window >> (-end & 7) & ((1U << bits) - 1);
}

/* Gives dense, uninitialised pixels to a view whose size, channels and depth are set. */
fdl_status fdl_pixels_allocate(fdl_view *view, fdl_arena *scratch, fdl_error *error);

/* From inverted CMYK, as Adobe's programs store it. Works in place. */
void fdl_convert_cmyk_to_rgb(fdl_view *view);

/* Works in place. */
void fdl_convert_rgb_to_grey(fdl_view *view);

/* Black becomes white. Works in place. */
void fdl_convert_invert(fdl_view *view);

/* Drops the last channel, by which the others had been multiplied. Works in place. */
void fdl_convert_divide_by_alpha(fdl_view *view);

/* From depth 2 to depth 1. Works in place. */
void fdl_convert_keep_high_bytes(fdl_view *view);

/* From one channel of indexes, at depth 1, to RGB. */
fdl_status fdl_convert_palette(fdl_view *view, const fdl_palette *palette, fdl_arena *scratch,
                               fdl_error *error);

fdl_status fdl_convert_grey_to_rgb(fdl_view *view, fdl_arena *scratch, fdl_error *error);

/* From depth 1 to depth 2, with 255 becoming 65535. */
fdl_status fdl_convert_deepen(fdl_view *view, fdl_arena *scratch, fdl_error *error);

#endif
