/* What the operators share that change an image's pixels and keep its size. */
#ifndef FDL_OPS_IMAGE_PAINTING_H
#define FDL_OPS_IMAGE_PAINTING_H

#include "image/kernels/canvas.h"
#include "image/kernels/pixels.h"
#include "ops/image/window.h"

#define FDL_FILL_PARAM(state)                           \
    FDL_PARAM(state, fill, FLOAT),                      \
        .fallback = "0", .max_count = FDL_MAX_CHANNELS, \
        .help = "The level where there is no picture, or one for each channel."

#define FDL_WARP_PARAM(state)                             \
    FDL_PARAM(state, interpolation, CHOICE),              \
        .fallback = "nearest", .choices = fdl_warp_names, \
        .help = "For the image. Masks always take the nearest."

/* By whether it is bilinear, and ending with NULL. */
extern const char *const fdl_warp_names[];

/* One pixel of any image. */
typedef struct fdl_pixel {
    _Alignas(double) uint8_t bytes[FDL_MAX_CHANNELS * sizeof(double)];
} fdl_pixel;

/* Reads a parameter that has one value, or one for each channel. */
fdl_status fdl_pixel_read(const char *name, const fdl_list *values, const fdl_column *image,
                          int64_t channels, fdl_pixel *pixel, fdl_error *error);

/* For `open`: takes and declares a column of uint8 or uint16 images, and gives its type. */
fdl_status fdl_painting_open(fdl_operator *op, int column, fdl_column *image, fdl_error *error);

/* The same for grey or RGB images of uint8 only. */
fdl_status fdl_painting_open_colours(fdl_operator *op, int column, fdl_column *image,
                                     fdl_error *error);

/* Makes a copy of the image the operator's result, for the caller to change. */
fdl_status fdl_painting_begin(fdl_sample *sample, fdl_canvas *canvas, fdl_error *error);

/* Makes the image the operator's result as it is. */
fdl_status fdl_painting_skip(fdl_sample *sample, fdl_error *error);

/* Refuses a size that is too large for a canvas. */
fdl_status fdl_painting_check_size(int width, int height, fdl_error *error);

/* Whether the last three dimensions of a value of this column have the channels first. */
bool fdl_channels_come_first(const fdl_operator *op, int column, const int64_t shape[3]);

#endif
