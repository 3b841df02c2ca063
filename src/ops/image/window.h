/* What image operators share: taking an image and giving one.
 *
 * Between neighbours in one stage an image is a window, so a crop or a flip moves no pixels, and
 * an operator computes only the region that the next one wants. Anywhere else it is an ordinary
 * tensor. These functions hide the difference, so each operator has one code path. */
#ifndef FDL_OPS_IMAGE_WINDOW_H
#define FDL_OPS_IMAGE_WINDOW_H

#include "core/sample.h"

#define FDL_MAX_SIDE (1 << 24)

#define FDL_IMAGE_COLUMN_PARAM(state) \
    FDL_PARAM(state, column, COLUMN), .fallback = "image", .help = "The column of images."

#define FDL_SIZE_PARAM(state) \
    FDL_PARAM(state, size, INT), .required = true, .max_count = 2, .min = 1, .max = 16384

#define FDL_PADDING_PARAM(state)                \
    FDL_PARAM(state, padding, INT),             \
        .max_count = 4, .min = 0, .max = 16384, \
        .help =                                 \
            "For all sides, or [left and right, top and bottom], or [left, top, right, bottom]."

typedef fdl_want (*fdl_want_fn)(const fdl_operator *op, const fdl_ticket *ticket, int width,
                                int height);

/* For `open`: checks that the column holds HWC images, and gives its type with three dimensions. */
fdl_status fdl_window_open(fdl_operator *op, int column, fdl_want_fn want, fdl_column *image,
                           fdl_error *error);

/* For `open`: declares the result. Lengths may be FDL_VARIES. */
fdl_status fdl_window_declare(fdl_operator *op, fdl_column image, int64_t width, int64_t height,
                              fdl_error *error);

/* Refuses images that do not have 8 or 16 unsigned bits. */
fdl_status fdl_window_require_pixels(const fdl_column *image, fdl_error *error);

/* What the next operator wants of this one's result. The region is all of it unless they are
 * joined; `reduces` is the same either way. */
fdl_want fdl_window_ask(const fdl_operator *op, const fdl_ticket *ticket, int width, int height);

/* Refuses an image that is empty, or has a side beyond FDL_MAX_SIDE. */
fdl_status fdl_window_check(const fdl_tensor *image, fdl_error *error);

/* The operator's input, of which it holds at least the region that the operator wants. */
fdl_status fdl_window_take(const fdl_sample *sample, fdl_window *window, fdl_error *error);

/* `region` of the whole image, which the window holds. */
static inline fdl_view fdl_window_view(const fdl_window *window, fdl_rect region)
{
    region.x -= window->x;
    region.y -= window->y;
    return fdl_view_crop(window->view, region);
}

/* Makes pixels that already exist the operator's result. They include the region asked for. */
fdl_status fdl_window_give(fdl_sample *sample, const fdl_window *window);

/* Makes a new image the operator's result, and gives it memory for the caller to fill. The caller
 * sets all but the view's pixels and stride, and the view is the region asked for. */
fdl_status fdl_window_create(fdl_sample *sample, fdl_window *window);

/* A `size` parameter is a square's side, or [height, width]. */
static inline fdl_rect fdl_size_rect(const fdl_list *size)
{
    return (fdl_rect){0, 0, (int)size->ints[size->count - 1], (int)size->ints[0]};
}

/* Refuses a parameter that has neither one value nor one for each channel. */
fdl_status fdl_channel_values_check(const char *name, const fdl_list *values, int64_t channels,
                                    fdl_error *error);

typedef struct fdl_margins {
    int left, top, right, bottom;
} fdl_margins;

/* Reads a `padding` parameter, if it is given. */
fdl_status fdl_margins_read(const fdl_list *padding, fdl_margins *margins, fdl_error *error);

#endif
