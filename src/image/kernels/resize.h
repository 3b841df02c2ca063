/* Antialiased resizing in fixed point, to the very levels of Pillow's. */
#ifndef FDL_IMAGE_KERNELS_RESIZE_H
#define FDL_IMAGE_KERNELS_RESIZE_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/kernels/kernels.h"
#include "image/view.h"

typedef enum fdl_filter {
    FDL_NEAREST,
    FDL_BILINEAR,
    FDL_BICUBIC,
} fdl_filter;

typedef struct fdl_resize {
    int from_width, from_height;
    int to_width, to_height;
    fdl_filter filter;
    fdl_rect region; /* the part of the result to compute; its pixels do not depend on the choice */
    bool quick;      /* it may be a level off, and then filters twice as many values at once */
} fdl_resize;

/* The part of the input that the region is computed from. */
fdl_rect fdl_resize_source(const fdl_resize *resize);

/* `from` shows exactly fdl_resize_source(), and may be mirrored. `to` has the region's size and
 * the same channels (any number) and depth (1 or 2). Nothing outside either is touched. */
fdl_status fdl_resize_run(const fdl_kernels *kernels, const fdl_resize *resize,
                          const fdl_view *from, const fdl_view *to, fdl_arena *scratch,
                          fdl_error *error);

#endif
