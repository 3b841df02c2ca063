/* center_crop and random_crop: both cut out a rectangle, which is zero where it leaves the image.
 */
#include <math.h>
#include <string.h>

#include "core/base.h"
#include "image/kernels/pixels.h"
#include "ops/image/annotations.h"
#include "ops/image/deferred.h"
#include "ops/image/window.h"

typedef struct crop {
    int column;
    fdl_list size, padding;
    bool pad_if_needed;
    fdl_annotations annotations;
    fdl_margins margins;
} crop;

/* torchvision rounds half a margin to even, but half the padding of a small image down. */
static int centred(int side, int length)
{
    return side >= length ? (int)nearbyint((side - length) / 2.0) : -((length - side) / 2);
}

/* False if the padded side is too short. */
static bool draw_offset(const crop *self, fdl_random *random, int side, int before, int after,
                        int length, int *offset)
{
    const int slack = before + side + after - length;
    const int extra = self->pad_if_needed ? FDL_MAX(-slack, 0) : 0; /* on both ends */
    *offset = (int)fdl_random_below(random, FDL_MAX(slack + 2 * extra, 0) + 1) - before - extra;
    return slack + extra >= 0;
}

static bool place_crop(const fdl_operator *op, const fdl_ticket *ticket, int width, int height,
                       fdl_rect *rect)
{
    const crop *self = op->state;
    *rect = fdl_size_rect(&self->size);
    if (!(op->flags & FDL_RANDOM)) {
        rect->x = centred(width, rect->width);
        rect->y = centred(height, rect->height);
        return true;
    }
    fdl_random random = fdl_operator_random(op, ticket);
    const fdl_margins margins = self->margins;
    return draw_offset(self, &random, height, margins.top, margins.bottom, rect->height,
                       &rect->y) &&
           draw_offset(self, &random, width, margins.left, margins.right, rect->width, &rect->x);
}

/* The part of `rect` inside the image; a side is 0 or less if there is none. */
static fdl_rect clip(fdl_rect rect, int width, int height)
{
    const int x = FDL_MAX(rect.x, 0), y = FDL_MAX(rect.y, 0);
    return (fdl_rect){x, y, FDL_MIN(rect.x + rect.width, width) - x,
                      FDL_MIN(rect.y + rect.height, height) - y};
}

static fdl_want want_crop(const fdl_operator *op, const fdl_ticket *ticket, int width, int height)
{
    fdl_rect rect;
    const bool placed = place_crop(op, ticket, width, height, &rect);
    rect = clip(rect, width, height);
    return (fdl_want){placed && rect.width > 0 && rect.height > 0 ? rect : (fdl_rect){0, 0, 1, 1}};
}

static fdl_status find_crop(const fdl_sample *sample, int width, int height, fdl_rect *rect,
                            fdl_error *error)
{
    if (place_crop(sample->op, &sample->ticket, width, height, rect))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the image is %d wide and %d high, too small for a crop %d wide and %d "
                    "high; resize it first, or set pad_if_needed",
                    width, height, rect->width, rect->height);
}

static fdl_status crop_annotations(const crop *self, fdl_sample *sample, int width, int height,
                                   fdl_rect rect, fdl_error *error)
{
    if (!fdl_annotations_exist(&self->annotations))
        return FDL_OK;
    const fdl_framing framing = {rect, rect.width, rect.height};
    return fdl_annotations_frame(&self->annotations, sample, width, height, &framing, error);
}

static fdl_status defer_crop(void *state, fdl_sample *sample, fdl_error *error)
{
    const int column = ((const crop *)state)->column;
    fdl_recipe *recipe = fdl_deferred_recipe(sample, column);
    fdl_rect rect;
    FDL_TRY(find_crop(sample, recipe->width, recipe->height, &rect, error));
    FDL_TRY(crop_annotations(state, sample, recipe->width, recipe->height, rect, error));
    fdl_recipe_crop(recipe, rect);
    fdl_deferred_update(sample, column);
    return FDL_OK;
}

static fdl_status run_crop(void *state, fdl_sample *sample, fdl_error *error)
{
    if (sample->op->schema.fields[((const crop *)state)->column].rendering)
        return defer_crop(state, sample, error);
    fdl_window from;
    fdl_rect rect;
    FDL_TRY(fdl_window_take(sample, &from, error));
    FDL_TRY(find_crop(sample, from.width, from.height, &rect, error));
    FDL_TRY(crop_annotations(state, sample, from.width, from.height, rect, error));

    const fdl_rect inside = clip(rect, from.width, from.height);
    fdl_window to = {from.view, 0, 0, rect.width, rect.height};
    if (inside.width == rect.width && inside.height == rect.height) {
        to.view = fdl_window_view(&from, rect);
        return fdl_window_give(sample, &to);
    }

    to.view.width = rect.width;
    to.view.height = rect.height;
    FDL_TRY(fdl_window_create(sample, &to));
    memset(to.view.pixels, 0, (size_t)to.view.stride * (size_t)rect.height);
    if (inside.width > 0 && inside.height > 0) {
        const fdl_view source = fdl_window_view(&from, inside);
        const fdl_view target = fdl_view_crop(
            to.view, (fdl_rect){inside.x - rect.x, inside.y - rect.y, inside.width, inside.height});
        fdl_pixels_copy(fdl_kernels_for(sample->op->run->isa), &source, &target);
    }
    return FDL_OK;
}

static fdl_status open_crop(void *state, fdl_operator *op, fdl_error *error)
{
    crop *self = state;
    FDL_TRY(fdl_margins_read(&self->padding, &self->margins, error));
    fdl_column image;
    FDL_TRY(fdl_window_open(op, self->column, want_crop, &image, error));
    const fdl_rect size = fdl_size_rect(&self->size);
    FDL_TRY(fdl_window_declare(op, image, size.width, size.height, error));
    FDL_TRY(fdl_annotations_open(&self->annotations, op, error));
    return fdl_deferred_continue(op, self->column, NULL, error);
}

const fdl_descriptor fdl_center_crop_op = {
    .name = "center_crop",
    .help = "Cuts out the middle of an image. A smaller image is padded with zeros.",
    .params =
        (const fdl_param[]){
            {FDL_SIZE_PARAM(crop), .help = "The side of a square, or [height, width]."},
            {FDL_IMAGE_COLUMN_PARAM(crop)},
            {FDL_MASKS_PARAM(crop)},
            {FDL_MASK_FILL_PARAM(crop)},
            {FDL_BOXES_PARAM(crop)},
            {0},
        },
    .state_size = sizeof(crop),
    .open = open_crop,
    .run = run_crop,
};

const fdl_descriptor fdl_random_crop_op = {
    .name = "random_crop",
    .help = "Pads an image with zeros, and cuts out a rectangle at a random place.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_SIZE_PARAM(crop), .help = "The side of a square, or [height, width]."},
            {FDL_PADDING_PARAM(crop), .fallback = "0"},
            {FDL_PARAM(crop, pad_if_needed, BOOL), .fallback = "false",
             .help = "Whether an image that is too small is padded further, or is a bad sample."},
            {FDL_IMAGE_COLUMN_PARAM(crop)},
            {FDL_MASKS_PARAM(crop)},
            {FDL_MASK_FILL_PARAM(crop)},
            {FDL_BOXES_PARAM(crop)},
            {0},
        },
    .state_size = sizeof(crop),
    .open = open_crop,
    .run = run_crop,
};
