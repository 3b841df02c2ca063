/* An image that is on its way to a device. Until its batch is made, operators only note on the CPU
 * what is to be done to it, with the draws that they always make. */
#ifndef FDL_DEVICE_RECIPE_H
#define FDL_DEVICE_RECIPE_H

#include <feedline/tensor.h>

#include "core/pool.h"
#include "core/view.h"
#include "device/image/warp_job.h"
#include "image/pixels.h"
#include "image/resize.h"

#define FDL_MOST_SCALINGS 3

/* What is the same for all of a column's recipes. */
typedef struct fdl_rendering {
    struct fdl_renderer *renderer;
    fdl_dtype dtype; /* of the pixels: uint8 or uint16 */
    int channels;
    int scaling_count;
    fdl_normalize normalize; /* its dtype is that of the pixels, until they are normalised */
} fdl_rendering;

typedef struct fdl_recipe {
    /* Where the pixels are on the device; or, if they follow, where to keep them, or NULL. */
    struct fdl_resident *resident;
    bool has_pixels;
    int columns, rows; /* of the pixels */

    fdl_scaling scalings[FDL_MOST_SCALINGS];
    int scaling_count;
    fdl_placement place; /* after those */
    int width, height;   /* of the image by now */
    _Alignas(16) uint8_t pixels[];
} fdl_recipe;

/* A pooled buffer, for an image of which only `region` is there. With `pixel_bytes`, the caller
 * fills `pixels`. NULL when out of memory. */
fdl_recipe *fdl_recipe_new(fdl_pool *pool, int width, int height, fdl_rect region,
                           size_t pixel_bytes);

/* The rectangle may leave the image, and is zero there. */
void fdl_recipe_crop(fdl_recipe *recipe, fdl_rect rect);
void fdl_recipe_flip(fdl_recipe *recipe);
void fdl_recipe_resize(fdl_recipe *recipe, const fdl_resize *resize);

/* Of an image of that size, as it is. */
static inline fdl_placement fdl_placement_whole(int width, int height)
{
    return (fdl_placement){0, 0, 1, 0, 0, width, height};
}

#endif
