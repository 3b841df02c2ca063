#include "image/kernels/pixels.h"

#include <string.h>

enum {
    PIECE = 16
};

/* Rows of PIECE to 2 * PIECE bytes are two overlapping moves, which cost less than a call. */
static void copy_short_rows(fdl_view from, fdl_view to, size_t size)
{
#pragma GCC unroll 4
    for (int y = 0; y < from.height; y++) {
        const uint8_t *source = fdl_view_row(&from, y);
        uint8_t *target = fdl_view_row(&to, y);
        memcpy(target, source, PIECE);
        memcpy(target + size - PIECE, source + size - PIECE, PIECE);
    }
}

void fdl_pixels_copy(const fdl_kernels *kernels, const fdl_view *from, const fdl_view *to)
{
    const size_t size = fdl_view_row_size(from);
    if (from->mirrored)
        kernels->copy_mirrored(from, to);
    else if (size >= PIECE && size - PIECE <= PIECE)
        copy_short_rows(*from, *to, size);
    else if (from->stride == (ptrdiff_t)size && to->stride == (ptrdiff_t)size)
        memcpy(to->pixels, from->pixels, size * (size_t)from->height);
    else
        for (int y = 0; y < from->height; y++)
            memcpy(fdl_view_row(to, y), fdl_view_row(from, y), size);
}

void fdl_pixels_normalize(const fdl_kernels *kernels, const fdl_normalize *normalize,
                          const fdl_view *from, void *to)
{
    kernels->normalize(normalize, from, to);
}
