/* Pixel memory for codecs, and the changes of pixel format that they share. */
#ifndef FDL_IMAGE_CONVERT_H
#define FDL_IMAGE_CONVERT_H

#include <feedline/status.h>

#include "core/arena.h"
#include "core/view.h"

/* Gives dense, uninitialised pixels to a view whose size, channels and depth are set. */
fdl_status fdl_pixels_allocate(fdl_view *view, fdl_arena *scratch, fdl_error *error);

/* From inverted CMYK, as Adobe's programs store it, at depth 1. Works in place. */
void fdl_convert_cmyk_to_rgb(fdl_view *view);

/* Works in place. */
void fdl_convert_rgb_to_grey(fdl_view *view);

/* From depth 1 to depth 2, with 255 becoming 65535. */
fdl_status fdl_convert_deepen(fdl_view *view, fdl_arena *scratch, fdl_error *error);

#endif
