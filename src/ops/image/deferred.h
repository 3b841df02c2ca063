/* What image operators share where the image is on its way to a device, and only a recipe. */
#ifndef FDL_OPS_IMAGE_DEFERRED_H
#define FDL_OPS_IMAGE_DEFERRED_H

#include "core/sample.h"
#include "device/image/render.h"
#include "image/codecs/decode.h"

#define FDL_DEVICE_PARAM(state)                                                                \
    FDL_PARAM(state, device, TEXT), .help = "host, opencl, opencl:N or auto. By default, the " \
                                            "run's."

/* For `open`: makes the column's images recipes from here on, or its files the device's, and gives
 * the renderer; or leaves them as they are and gives NULL, for the host, or if they are recipes
 * already. `device` may be NULL. */
fdl_status fdl_deferred_begin(fdl_operator *op, int column, const char *device,
                              fdl_renderer **renderer, fdl_error *error);

/* What an operator that starts recipes or decodes keeps on each thread. A sample owns nothing, so
 * this holds its recipe until the next. */
typedef struct fdl_image_local {
    fdl_recipe *recipe;
    fdl_decoder *decoder;
} fdl_image_local;

/* NULL when out of memory. The second is the descriptor's `free_local`. */
fdl_image_local *fdl_image_local_of(fdl_sample *sample);
void fdl_image_local_free(void *local);

/* Makes a new recipe the value of that column. The caller fills `size` bytes of `pixels`, or else
 * sets `resident`. NULL when out of memory. */
fdl_recipe *fdl_deferred_start(fdl_sample *sample, int column, int width, int height,
                               fdl_rect region, size_t size);

/* The same, with that region of the window's pixels. */
fdl_status fdl_deferred_upload(fdl_sample *sample, int column, const fdl_window *window,
                               fdl_rect region, fdl_error *error);

/* For `open`, once the result is declared: if the input is recipes, so is the result, and `run`
 * takes the place of the descriptor's. `*rendering`, if asked for, is the caller's to change; NULL
 * on the host. */
fdl_status fdl_deferred_continue(fdl_operator *op, int column, fdl_rendering **rendering,
                                 fdl_error *error);

static inline fdl_recipe *fdl_deferred_recipe(const fdl_sample *sample, int column)
{
    return sample->values[column].tensor.data;
}

/* Gives the value the shape that the recipe has come to. */
void fdl_deferred_update(fdl_sample *sample, int column);

#endif
