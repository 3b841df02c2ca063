/* Pixel allocation, and the conversions of pixel format that codecs share. */
#ifndef FDL_IMAGE_CODECS_CONVERT_H
#define FDL_IMAGE_CODECS_CONVERT_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/view.h"

typedef struct fdl_palette {
    uint8_t colours[256][4]; /* RGB, and a byte of padding */
} fdl_palette;

/* Reads one value from a row of packed values of 1 to 16 bits, each with its highest bit first. */
static inline uint32_t fdl_packed_value(const uint8_t *row, size_t index, int bits)
{
    const size_t start = index * (size_t)bits, end = start + (size_t)bits;
    uint32_t bytes = 0;
    for (size_t byte = start / 8; byte * 8 < end; byte++)
        bytes = bytes << 8 | row[byte];
    return bytes >> (-end & 7) & ((1U << bits) - 1);
}

/* Allocates uninitialised pixels, with no padding between rows, for a view whose size, channels and
 * depth are set. */
fdl_status fdl_pixels_allocate(fdl_view *view, fdl_arena *scratch, fdl_error *error);

/* From inverted CMYK, as Adobe's programs store it. Works in place. */
void fdl_convert_cmyk_to_rgb(fdl_view *view);

/* Works in place. */
void fdl_convert_rgb_to_grey(fdl_view *view);

/* Black becomes white. Works in place. */
void fdl_convert_invert(fdl_view *view);

/* Divides premultiplied channels by alpha, which is the last channel, and drops alpha. Works in
 * place. */
void fdl_convert_divide_by_alpha(fdl_view *view);

/* From depth 2 to depth 1. Works in place. */
void fdl_convert_keep_high_bytes(fdl_view *view);

/* From one channel of indexes, at depth 1, to RGB. */
fdl_status fdl_convert_palette(fdl_view *view, const fdl_palette *palette, fdl_arena *scratch,
                               fdl_error *error);

fdl_status fdl_convert_grey_to_rgb(fdl_view *view, fdl_arena *scratch, fdl_error *error);

/* From depth 1 to depth 2, with 255 becoming 65535. */
fdl_status fdl_convert_to_16_bits(fdl_view *view, fdl_arena *scratch, fdl_error *error);

#endif
