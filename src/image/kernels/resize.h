/* Antialiased resizing in fixed point, which gives exactly Pillow's levels. */
#ifndef FDL_IMAGE_KERNELS_RESIZE_H
#define FDL_IMAGE_KERNELS_RESIZE_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/kernels/kernels.h"
#include "image/kernels/taps.h"

/* The part of the input that the region is computed from. */
fdl_rect fdl_resize_source(const fdl_resize *resize);

/* `from` shows exactly fdl_resize_source(), and may be mirrored. `to` has the region's size and
 * the same channels (any number) and depth (1 or 2). Nothing outside either is touched. */
fdl_status fdl_resize_run(const fdl_kernels *kernels, const fdl_resize *resize,
                          const fdl_view *from, const fdl_view *to, fdl_arena *scratch,
                          fdl_error *error);

/* Whether fdl_resize_run() allows `from` to have a maker. */
bool fdl_resize_goes_by_rows(const fdl_resize *resize, int depth);

/* For such a resize. Turns a view like `from` into a view of the region that has a maker, which
 * lies in `scratch`. False when out of memory. */
bool fdl_resize_defer(const fdl_kernels *kernels, const fdl_resize *resize, fdl_view *view,
                      fdl_arena *scratch);

#endif
