#include "image/codecs/orientation.h"

#include <string.h>

#include "core/base.h"
#include "image/codecs/convert.h"

enum {
    BLOCK_ROWS =
        32, /* this many stored rows stay in the CPU's cache while their columns are read */
};

fdl_orientation fdl_orientation_numbered(int number)
{
    static const fdl_orientation orientations[] = {
        [2] = {.mirror = true},
        [3] = {.mirror = true, .upend = true},
        [4] = {.upend = true},
        [5] = {.transpose = true},
        [6] = {.transpose = true, .mirror = true},
        [7] = {.transpose = true, .mirror = true, .upend = true},
        [8] = {.transpose = true, .upend = true},
    };
    return orientations[number];
}

fdl_rect fdl_orientation_locate(fdl_orientation orientation, int width, int height, fdl_rect region)
{
    if (orientation.mirror)
        region.x = width - region.x - region.width;
    if (orientation.upend)
        region.y = height - region.y - region.height;
    if (orientation.transpose)
        return (fdl_rect){region.y, region.x, region.height, region.width};
    return region;
}

static inline void transpose_pixels(fdl_view from, fdl_view to, size_t pixel_size)
{
    for (int top = 0, rows; top < from.height; top += rows) {
        rows = FDL_MIN(from.height - top, BLOCK_ROWS);
        for (int x = 0; x < from.width; x++)
            for (int y = top; y < top + rows; y++)
                memcpy(fdl_view_row(&to, x) + (size_t)y * pixel_size,
                       fdl_view_row(&from, y) + (size_t)x * pixel_size, pixel_size);
    }
}

static fdl_status transpose(fdl_view *view, fdl_arena *scratch, fdl_error *error)
{
    const fdl_view stored = *view;
    view->width = stored.height;
    view->height = stored.width;
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    /* A constant size turns memcpy() into plain moves. */
    const size_t pixel_size = (size_t)stored.channels * (size_t)stored.depth;
    if (pixel_size == 1)
        transpose_pixels(stored, *view, 1);
    else if (pixel_size == 3)
        transpose_pixels(stored, *view, 3);
    else
        transpose_pixels(stored, *view, pixel_size);
    return FDL_OK;
}

fdl_status fdl_orientation_apply(fdl_orientation orientation, fdl_view *view, fdl_arena *scratch,
                                 fdl_error *error)
{
    if (orientation.transpose)
        FDL_TRY(transpose(view, scratch, error));
    view->mirrored = orientation.mirror;
    if (orientation.upend) {
        view->pixels = fdl_view_row(view, view->height - 1);
        view->stride = -view->stride;
    }
    return FDL_OK;
}
