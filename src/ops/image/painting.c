#include "ops/image/painting.h"

#include <math.h>

#include "core/base.h"
#include "core/number.h"

const char *const fdl_warp_names[] = {"nearest", "bilinear", NULL};

fdl_status fdl_pixel_read(const char *name, const fdl_list *values, const fdl_column *image,
                          int64_t channels, fdl_pixel *pixel, fdl_error *error)
{
    FDL_TRY(fdl_channel_values_check(name, values, channels, error));
    for (size_t c = 0; c < (size_t)channels; c++) {
        const double value = values->floats[c % (size_t)values->count];
        void *place = pixel->bytes + c * fdl_dtype_size(image->dtype);
        if (!fdl_numbers_store(image->dtype, &value, place, 1) ||
            (fdl_dtype_is_integer(image->dtype) && value != floor(value)))
            return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, so %s cannot be %s",
                            image->name, fdl_dtype_name(image->dtype), name,
                            fdl_format_float(value).text);
    }
    return FDL_OK;
}

fdl_status fdl_painting_open(fdl_operator *op, int column, fdl_column *image, fdl_error *error)
{
    FDL_TRY(fdl_window_open(op, column, NULL, image, error));
    FDL_TRY(fdl_window_require_pixels(image, error));
    return fdl_window_declare(op, *image, image->shape[1], image->shape[0], error);
}

fdl_status fdl_painting_open_colours(fdl_operator *op, int column, fdl_column *image,
                                     fdl_error *error)
{
    FDL_TRY(fdl_window_open(op, column, NULL, image, error));
    if (image->dtype != FDL_UINT8 || (image->shape[2] != 1 && image->shape[2] != 3))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' is %s, but this takes uint8 with 1 or 3 channels", image->name,
                        fdl_column_type_text(image).text);
    return fdl_window_declare(op, *image, image->shape[1], image->shape[0], error);
}

fdl_status fdl_painting_check_size(int width, int height, fdl_error *error)
{
    if ((int64_t)width * height <= FDL_MAX_CANVAS_PIXELS && FDL_MAX(width, height) <= FDL_MAX_SIDE)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the result would be %d wide and %d high, past %d pixels or %d on a side",
                    width, height, FDL_MAX_CANVAS_PIXELS, FDL_MAX_SIDE);
}

fdl_status fdl_painting_begin(fdl_sample *sample, fdl_canvas *canvas, fdl_error *error)
{
    const fdl_isa isa = sample->op->run->isa;
    fdl_window from;
    FDL_TRY(fdl_window_take(sample, &from, error));
    FDL_TRY(fdl_painting_check_size(from.width, from.height, error));
    fdl_window to = from;
    FDL_TRY(fdl_window_create(sample, &to));
    fdl_pixels_copy(fdl_kernels_for(isa), &from.view, &to.view);
    *canvas = (fdl_canvas){to.view, fdl_augment_kernels_for(isa), &sample->scratch};
    return FDL_OK;
}

fdl_status fdl_painting_skip(fdl_sample *sample, fdl_error *error)
{
    fdl_window window;
    FDL_TRY(fdl_window_take(sample, &window, error));
    return fdl_window_give(sample, &window);
}

/* Only normalize says what layout it made. Of other arrays, the shape tells. */
bool fdl_channels_come_first(const fdl_operator *op, int column, const int64_t shape[3])
{
    for (op = op->inputs[0]; op->batched && op->input_count == 1;)
        op = op->inputs[0];
    const bool planar = column < op->schema.id_count && op->schema.fields[column].planar;
    return planar || (shape[2] > 4 && shape[0] < FDL_MIN(shape[1], shape[2]));
}
