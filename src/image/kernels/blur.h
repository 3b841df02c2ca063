/* Filters over a pixel's neighbours. They return false when out of memory. */
#ifndef FDL_IMAGE_KERNELS_BLUR_H
#define FDL_IMAGE_KERNELS_BLUR_H

#include "image/kernels/canvas.h"

#define FDL_MAX_BLUR_RADIUS 255

/* For 8 or 16 bits. The image is reflected at its edges. */
bool fdl_blur(const fdl_canvas *canvas, double sigma, int radius_across, int radius_down);

/* For 8 bits. A factor of 0 smooths, and 1 changes nothing. The outermost pixels stay. */
bool fdl_adjust_sharpness(const fdl_canvas *canvas, double factor);

#endif
