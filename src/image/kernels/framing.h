/* Cropping, padding, mirroring and scaling by picking pixels, which may be of any size and type. */
#ifndef FDL_IMAGE_KERNELS_FRAMING_H
#define FDL_IMAGE_KERNELS_FRAMING_H

#include "core/arena.h"
#include "image/kernels/border.h"
#include "image/view.h"

/* How a result is made of an image. The part that is shown is scaled to the result's size. */
typedef struct fdl_framing {
    fdl_rect shown; /* the part of the image that is shown; it may leave the image */
    bool mirrored;
    fdl_border border;
} fdl_framing;

/* `fill` is the constant pixel. Only `from` may be mirrored. False
 * when out of memory. */
bool fdl_frame(const fdl_framing *framing, const fdl_view *from, const uint8_t *fill,
               const fdl_view *to, fdl_arena *scratch);

/* Copies the pixels at the indices in `places`, and `fill` for -1. */
void fdl_pick_pixels(const uint8_t *from, const int32_t *places, int count, size_t pixel_size,
                     const uint8_t *fill, uint8_t *to);

void fdl_repeat_pixel(const uint8_t *pixel, size_t pixel_size, size_t count, uint8_t *to);

#endif
