#include "ops/image/window.h"

#include <inttypes.h>

#include "image/kernels/pixels.h"

fdl_status fdl_window_open(fdl_operator *op, int column, fdl_want_fn want, fdl_column *image,
                           fdl_error *error)
{
    const fdl_field *field = &op->schema.fields[column];
    *image = field->column;
    if (image->dtype == FDL_BYTES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' holds bytes; put decode_image before this", image->name);
    if (op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE, "it works on single images; put it before batch");
    if (field->planar)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' has the layout CHW; put this before normalize", image->name);
    if (image->ndim == 2)
        image->shape[image->ndim++] = 1;
    if (image->dtype == FDL_TEXT || image->ndim != 3 || image->shape[2] < 1 ||
        image->shape[2] > FDL_MAX_CHANNELS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' is %s, but an image is [height, width, channels], with a "
                        "fixed number of up to %d channels",
                        image->name, fdl_column_type_text(&field->column).text, FDL_MAX_CHANNELS);
    op->schema.fields[column].lengths = FDL_EVERY_VARYING_AXIS;
    op->viewing = (fdl_viewing){.column = column, .takes = true, .want = want};
    return FDL_OK;
}

fdl_status fdl_window_declare(fdl_operator *op, fdl_column image, int64_t width, int64_t height,
                              fdl_error *error)
{
    image.shape[0] = height;
    image.shape[1] = width;
    op->viewing.gives = true;
    FDL_TRY(fdl_operator_declare(op, &image, &op->viewing.column, error));
    op->schema.fields[op->viewing.column].lengths = FDL_EVERY_VARYING_AXIS;
    return FDL_OK;
}

fdl_status fdl_window_require_pixels(const fdl_column *image, fdl_error *error)
{
    if (image->dtype == FDL_UINT8 || image->dtype == FDL_UINT16)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, but this takes uint8 or uint16",
                    image->name, fdl_dtype_name(image->dtype));
}

fdl_want fdl_window_ask(const fdl_operator *op, const fdl_ticket *ticket, int width, int height)
{
    const fdl_rect whole = {0, 0, width, height};
    const fdl_operator *follower = op->viewing.follower;
    if (!follower || !follower->viewing.want)
        return (fdl_want){whole};
    const fdl_want want = follower->viewing.want(follower, ticket, width, height);
    return (fdl_want){op->viewing.joined_after ? want.region : whole, want.reduces};
}

fdl_status fdl_window_check(const fdl_tensor *image, fdl_error *error)
{
    const int64_t height = image->shape[0], width = image->shape[1];
    if (height >= 1 && width >= 1 && height <= FDL_MAX_SIDE && width <= FDL_MAX_SIDE)
        return FDL_OK;
    fdl_fail(error, FDL_ERROR_DATA, "the image is %s, but its sides must be from 1 to %d",
             fdl_type_text(image->dtype, image->ndim, image->shape).text, FDL_MAX_SIDE);
    return FDL_ERROR_DATA;
}

fdl_status fdl_window_take(const fdl_sample *sample, fdl_window *window, fdl_error *error)
{
    if (sample->op->viewing.joined_before) {
        *window = sample->window;
        return FDL_OK;
    }
    const fdl_tensor *image = &sample->values[sample->op->viewing.column].tensor;
    const int64_t height = image->shape[0], width = image->shape[1];
    FDL_TRY(fdl_window_check(image, error));
    const int channels = image->ndim == 3 ? (int)image->shape[2] : 1;
    const int depth = (int)fdl_dtype_size(image->dtype);
    *window = (fdl_window){
        {image->data, width * channels * depth, (int)width, (int)height, channels, depth},
        .width = (int)width,
        .height = (int)height,
    };
    return FDL_OK;
}

fdl_status fdl_window_give(fdl_sample *sample, const fdl_window *window)
{
    if (sample->op->viewing.joined_after) {
        sample->window = *window;
        return FDL_OK;
    }
    fdl_window copy = *window;
    FDL_TRY(fdl_window_create(sample, &copy));
    fdl_pixels_copy(fdl_kernels_for(sample->op->run->isa), &window->view, &copy.view);
    return FDL_OK;
}

fdl_status fdl_window_create(fdl_sample *sample, fdl_window *window)
{
    fdl_view *view = &window->view;
    view->mirrored = false;
    view->stride = (ptrdiff_t)fdl_view_row_size(view);
    if (sample->op->viewing.joined_after) {
        view->pixels = fdl_sample_scratch(sample, (size_t)view->stride * (size_t)view->height);
        sample->window = *window;
    } else {
        const int64_t shape[] = {view->height, view->width, view->channels};
        view->pixels = fdl_sample_write(sample, sample->op->viewing.column, shape);
    }
    return view->pixels ? FDL_OK : FDL_ERROR_SYSTEM;
}

fdl_status fdl_channel_values_check(const char *name, const fdl_list *values, int64_t channels,
                                    fdl_error *error)
{
    if (values->count == 1 || values->count == channels)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "%s has %d values, but needs one, or one for each channel, of which there %s "
                    "%" PRId64,
                    name, values->count, channels == 1 ? "is" : "are", channels);
}

fdl_status fdl_margins_read(const fdl_list *padding, fdl_margins *margins, fdl_error *error)
{
    const int64_t *sides = padding->ints, count = padding->count;
    if (count == 3)
        return fdl_fail(error, FDL_ERROR_USAGE, "padding takes 1, 2 or 4 values, not 3");
    if (count > 0)
        *margins = (fdl_margins){(int)sides[0], (int)sides[1 % count], (int)sides[2 % count],
                                 (int)sides[3 % count]};
    return FDL_OK;
}
