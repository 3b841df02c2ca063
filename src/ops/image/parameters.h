/* Parameters that several image operators take. */
#ifndef FDL_OPS_IMAGE_PARAMETERS_H
#define FDL_OPS_IMAGE_PARAMETERS_H

#include "core/operator.h"
#include "image/program/steps.h"

#define FDL_IMAGE_COLUMN_PARAM(state) \
    FDL_PARAM(state, column, COLUMN), .fallback = "image", .help = "The column of images."

#define FDL_SIZE_PARAM(state) \
    FDL_PARAM(state, size, INT), .required = true, .max_count = 2, .min = 1, .max = 16384

#define FDL_PADDING_PARAM(state)                \
    FDL_PARAM(state, padding, INT),             \
        .max_count = 4, .min = 0, .max = 16384, \
        .help =                                 \
            "For all sides, or [left and right, top and bottom], or [left, top, right, bottom]."

#define FDL_FILL_PARAM(state)                           \
    FDL_PARAM(state, fill, FLOAT),                      \
        .fallback = "0", .max_count = FDL_MAX_CHANNELS, \
        .help = "The level where there is no picture, or one for each channel."

/* Its value is an fdl_filter. */
#define FDL_FILTER_PARAM(state)                                                   \
    FDL_PARAM(state, interpolation, CHOICE),                                      \
        .fallback = "bilinear",                                                   \
        .choices = (const char *const[]){"nearest", "bilinear", "bicubic", NULL}, \
        .help = "Bilinear and bicubic are antialiased."

/* Its value is 1 for bilinear, and otherwise 0. */
#define FDL_WARP_PARAM(state)                                                                 \
    FDL_PARAM(state, interpolation, CHOICE),                                                  \
        .fallback = "nearest", .choices = (const char *const[]){"nearest", "bilinear", NULL}, \
        .help = "For the image. Masks always take the nearest."

/* A `size` parameter is a square's side, or [height, width]. */
static inline fdl_size fdl_size_read(const fdl_list *size)
{
    return (fdl_size){(int)size->ints[size->count - 1], (int)size->ints[0]};
}

typedef struct fdl_margins {
    int left, top, right, bottom;
} fdl_margins;

/* Reads a `padding` parameter, if it is given. */
fdl_status fdl_margins_read(const fdl_list *padding, fdl_margins *margins, fdl_error *error);

/* The channels of a column of HW or HWC images, from 1 to FDL_MAX_CHANNELS. 0 for any other column.
 */
int fdl_image_channels(const fdl_column *column);

/* Refuses a parameter that has neither one value nor one for each channel. */
fdl_status fdl_channel_values_check(const char *name, const fdl_list *values, int64_t channels,
                                    fdl_error *error);

/* One pixel of any image. */
typedef struct fdl_pixel {
    _Alignas(double) uint8_t bytes[FDL_MAX_CHANNELS * sizeof(double)];
} fdl_pixel;

/* Reads a parameter that has one value, or one for each channel, as a pixel of `image`. */
fdl_status fdl_pixel_read(const char *name, const fdl_list *values, const fdl_column *image,
                          int64_t channels, fdl_pixel *pixel, fdl_error *error);

#endif
