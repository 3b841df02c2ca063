/* An image that is changed in place, with the kernels and scratch memory for that. */
#ifndef FDL_IMAGE_KERNELS_CANVAS_H
#define FDL_IMAGE_KERNELS_CANVAS_H

#include "core/arena.h"
#include "image/kernels/augment_kernels.h"

#define FDL_MAX_CANVAS_PIXELS (1 << 28)

typedef struct fdl_canvas {
    fdl_view view; /* with no gaps between its rows, and not mirrored */
    const fdl_augment_kernels *kernels;
    fdl_arena *scratch;
} fdl_canvas;

static inline size_t fdl_canvas_area(const fdl_canvas *canvas)
{
    return (size_t)canvas->view.width * (size_t)canvas->view.height;
}

static inline size_t fdl_canvas_size(const fdl_canvas *canvas)
{
    return fdl_view_row_size(&canvas->view) * (size_t)canvas->view.height;
}

#endif
