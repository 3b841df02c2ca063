/* Changes of level and colour, for grey or RGB images of 8 bits. A factor of 1 changes nothing. */
#ifndef FDL_IMAGE_KERNELS_COLOUR_H
#define FDL_IMAGE_KERNELS_COLOUR_H

#include "image/kernels/canvas.h"

/* A factor of 0 gives, in this order: black, the image's mean grey, and each pixel's own grey. */
void fdl_adjust_brightness(const fdl_canvas *canvas, double factor);
void fdl_adjust_contrast(const fdl_canvas *canvas, double factor);
void fdl_adjust_saturation(const fdl_canvas *canvas, double factor);

/* By a part of the circle, from -0.5 to 0.5. */
void fdl_adjust_hue(const fdl_canvas *canvas, double turn);

/* Keeps the highest bits. */
void fdl_posterize(const fdl_canvas *canvas, int bits);

/* Inverts the levels from `threshold` up. */
void fdl_solarize(const fdl_canvas *canvas, uint8_t threshold);

/* Both spread each channel over all levels. The first does so linearly, and the second so that all
 * levels are about equally frequent. */
void fdl_autocontrast(const fdl_canvas *canvas);
void fdl_equalize(const fdl_canvas *canvas);

#endif
