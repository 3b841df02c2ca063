#include "ops/image/parameters.h"

#include <inttypes.h>
#include <math.h>

#include "core/number.h"

int fdl_image_channels(const fdl_column *column)
{
    const int64_t channels = column->ndim == 3 ? column->shape[2] : column->ndim == 2;
    const bool fits = !fdl_dtype_is_string(column->dtype) && channels <= FDL_MAX_CHANNELS;
    return fits ? (int)FDL_MAX(channels, 0) : 0;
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
