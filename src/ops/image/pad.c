#include "core/base.h"
#include "core/error.h"
#include "ops/image/annotations.h"
#include "ops/image/painting.h"

typedef struct pad {
    int column, mode;
    fdl_list padding, size, fill;
    fdl_annotations annotations;
    fdl_margins margins;
    fdl_rect least;
    fdl_pixel outside;
} pad;

static int64_t padded(int64_t side, int margins, int least)
{
    return side == FDL_VARIES ? FDL_VARIES : FDL_MAX(side + margins, least);
}

static int64_t padded_width(const pad *self, int64_t width)
{
    return padded(width, self->margins.left + self->margins.right, self->least.width);
}

static int64_t padded_height(const pad *self, int64_t height)
{
    return padded(height, self->margins.top + self->margins.bottom, self->least.height);
}

static fdl_status open_pad(void *state, fdl_operator *op, fdl_error *error)
{
    pad *self = state;
    if (self->padding.count == 0 && self->size.count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it needs padding or size");
    if (self->mode != FDL_CONSTANT && self->annotations.boxes.count > 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the padding would show objects that have no box; use mode: constant");
    FDL_TRY(fdl_margins_read(&self->padding, &self->margins, error));
    if (self->size.count > 0)
        self->least = fdl_size_rect(&self->size);
    fdl_column image;
    FDL_TRY(fdl_window_open(op, self->column, NULL, &image, error));
    FDL_TRY(fdl_pixel_read("fill", &self->fill, &image, image.shape[2], &self->outside, error));
    FDL_TRY(fdl_window_declare(op, image, padded_width(self, image.shape[1]),
                               padded_height(self, image.shape[0]), error));
    return fdl_annotations_open(&self->annotations, op, error);
}

static fdl_status run_pad(void *state, fdl_sample *sample, fdl_error *error)
{
    const pad *self = state;
    fdl_window from;
    FDL_TRY(fdl_window_take(sample, &from, error));
    const int width = (int)padded_width(self, from.width);
    const int height = (int)padded_height(self, from.height);
    FDL_TRY(fdl_painting_check_size(width, height, error));
    const fdl_framing framing = {
        {-self->margins.left, -self->margins.top, width, height}, width, height, false, self->mode};

    fdl_window to = {from.view, 0, 0, width, height};
    to.view.width = width;
    to.view.height = height;
    FDL_TRY(fdl_window_create(sample, &to));
    if (!fdl_frame(&framing, &from.view, self->outside.bytes, &to.view, &sample->scratch))
        return fdl_fail_memory(error);
    return fdl_annotations_frame(&self->annotations, sample, from.width, from.height, &framing,
                                 error);
}

static const char *const modes[] = {
    [FDL_CONSTANT] = "constant",
    [FDL_EDGE] = "edge",
    [FDL_REFLECT] = "reflect",
    [FDL_SYMMETRIC] = "symmetric",
    NULL,
};

const fdl_descriptor fdl_pad_op = {
    .name = "pad",
    .help = "Adds a border to an image.",
    .params =
        (const fdl_param[]){
            {FDL_PADDING_PARAM(pad)},
            {FDL_PARAM(pad, size, INT), .max_count = 2, .min = 1, .max = 16384,
             .help = "A side, or [height, width]. An image that is still smaller gets more on the "
                     "right and at the bottom."},
            {FDL_PARAM(pad, mode, CHOICE), .fallback = "constant", .choices = modes,
             .help = "What the border shows: `fill`, the last pixel, or a mirror image without or "
                     "with that pixel."},
            {FDL_FILL_PARAM(pad)},
            {FDL_IMAGE_COLUMN_PARAM(pad)},
            {FDL_MASKS_PARAM(pad)},
            {FDL_MASK_FILL_PARAM(pad)},
            {FDL_BOXES_PARAM(pad)},
            {0},
        },
    .state_size = sizeof(pad),
    .open = open_pad,
    .run = run_pad,
};
