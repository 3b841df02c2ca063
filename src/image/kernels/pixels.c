#include "image/kernels/pixels.h"

#include <string.h>

#include "core/base.h"

enum {
    PIECE = 16, /* bytes */
    BAND = 8,   /* rows */
};

/* Rows of PIECE to 2 * PIECE bytes are two overlapping moves, which cost less than a call. The last
 * band of rows overlaps too. A loop over single rows would end at a height that a random crop
 * varies, and be mispredicted. */
static void copy_short_rows(fdl_view from, fdl_view to, size_t size)
{
    for (int band = 0; band <= from.height; band += BAND) {
        const uint8_t *source = fdl_view_row(&from, FDL_MIN(band, from.height - BAND));
        uint8_t *target = fdl_view_row(&to, FDL_MIN(band, from.height - BAND));
        for (int y = 0; y < BAND; y++, source += from.stride, target += to.stride) {
            memcpy(target, source, PIECE);
            memcpy(target + size - PIECE, source + size - PIECE, PIECE);
        }
    }
}

void fdl_pixels_copy(const fdl_kernels *kernels, const fdl_view *from, const fdl_view *to)
{
    const size_t size = fdl_view_row_size(from);
    if (from->mirrored)
        kernels->copy_mirrored(from, to);
    else if (size >= PIECE && size - PIECE <= PIECE && from->height >= BAND)
        copy_short_rows(*from, *to, size);
    else if (from->stride == (ptrdiff_t)size && to->stride == (ptrdiff_t)size)
        memcpy(to->pixels, from->pixels, size * (size_t)from->height);
    else
        for (int y = 0; y < from->height; y++)
            memcpy(fdl_view_row(to, y), fdl_view_row(from, y), size);
}

bool fdl_normalize_goes_by_rows(const fdl_kernels *kernels, const fdl_view *from)
{
    return from->channels == 3 && from->depth == 1 && kernels->normalize_rows &&
           from->width >= FDL_MIN_ROW_PIXELS &&
           fdl_view_row_size(from) * (size_t)from->height >= FDL_STREAMED_VALUES;
}

void fdl_pixels_normalize(const fdl_kernels *kernels, const fdl_normalize *normalize,
                          const fdl_view *from, void *to)
{
    if (fdl_normalize_goes_by_rows(kernels, from))
        kernels->normalize_rows(normalize, from, to);
    else
        kernels->normalize(normalize, from, to);
}
