/* An image that is on its way to a device. Until its batch is made, operators only note on the CPU
 * what is to be done to it, with the draws that they always make. */
#ifndef FDL_DEVICE_IMAGE_RECIPE_H
#define FDL_DEVICE_IMAGE_RECIPE_H

#include <feedline/tensor.h>

#include "core/pool.h"
#include "device/image/warp_job.h"
#include "image/kernels/pixels.h"
#include "image/kernels/resize.h"
#include "image/view.h"

#define FDL_MAX_SCALINGS 3

/* What is the same for all of a column's recipes. */
typedef struct fdl_rendering {
    struct fdl_renderer *renderer;
    /* Of the pixels: uint8 or uint16. With bytes, they are still files, and no recipes yet. */
    fdl_dtype dtype;
    int channels;
    int scaling_count;
    fdl_normalize normalize; /* its dtype is that of the pixels, until they are normalised */
} fdl_rendering;

typedef struct fdl_recipe {
    /* Where the pixels are on the device; or, if they follow, where to keep them, or NULL. */
    struct fdl_resident *resident;
    bool has_pixels;
    size_t coded_size; /* if not 0, coded.h follows in their place, and `resident` is the file */
    const struct fdl_operator *decoder; /* whose work that leaves to the device */
    bool damaged;                       /* as the device found it */
    int columns, rows;                  /* of the pixels */

    fdl_scaling scalings[FDL_MAX_SCALINGS];
    int scaling_count;
    fdl_placement place; /* after those */
    int width, height;   /* of the image by now */
    _Alignas(16) uint8_t pixels[];
} fdl_recipe;

/* A pooled buffer, for an image of which only `region` is there. With `pixel_bytes`, the caller
 * fills `pixels`. NULL when out of memory. */
fdl_recipe *fdl_recipe_new(fdl_pool *pool, int width, int height, fdl_rect region,
                           size_t pixel_bytes);

static inline size_t fdl_recipe_pixel_bytes(const fdl_recipe *recipe,
                                            const fdl_rendering *rendering)
{
    return (size_t)recipe->columns * (size_t)recipe->rows * (size_t)rendering->channels *
           fdl_dtype_size(rendering->dtype);
}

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
