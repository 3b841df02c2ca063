#include "image/losses.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "image/values.h"

#define DTYPE_CHOICES \
    "give `dtype: uint16` to keep the values, or `dtype: uint8` to keep only their high 8 bits"

enum {
    /* Sensors of 10, 12 and 14 bits stay below this when their values are stored unscaled. */
    BRIGHT = 1 << 14,
};

fdl_status fdl_losses_check_header(const fdl_decoding *image, fdl_error *error)
{
    const fdl_decode_options *options = image->options;
    if (options->channels != 1 && options->channels != 3 && !image->keeps_bands)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "`channels: %d` needs a grey or RGB TIFF with at least that many bands",
                        options->channels);
    if (options->refuses_lost_bands && image->bands > 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the TIFF has %d bands, and some are neither colour nor alpha; give "
                        "`channels: %d` to keep them all, or a smaller `channels` to drop the "
                        "later ones",
                        image->bands, image->bands);
    if (image->more_pages)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the file is a stack of several pages; give `pages: first` to drop the "
                        "later ones, or save each page as a file of its own");
    if (options->refuses_lost_depth && image->header.depth_cut && !image->header.colour)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the image has more than 8 bits for each value; " DTYPE_CHOICES);
    return FDL_OK;
}

/* The search stops at the first value that is bright. */
static uint32_t highest_value(const fdl_view *view)
{
    const size_t count = (size_t)view->width * (size_t)view->channels;
    uint32_t highest = 0;
    for (int y = 0; y < view->height && highest < BRIGHT; y++) {
        const uint8_t *row = fdl_view_row(view, y);
        for (size_t i = 0; i < count; i++)
            highest = FDL_MAX(highest, fdl_value_get(row, i, view->depth));
    }
    return highest;
}

fdl_status fdl_losses_check_range(const fdl_codec *codec, fdl_decoding *image,
                                  const fdl_view *decoded, fdl_error *error)
{
    if (!image->options->refuses_lost_depth || decoded->depth == 1)
        return FDL_OK;
    uint32_t highest = highest_value(decoded);
    const fdl_rect all = {0, 0, image->header.width, image->header.height};
    if (highest < BRIGHT && (decoded->width < all.width || decoded->height < all.height)) {
        fdl_view whole;
        FDL_TRY(codec->read_header(image, error));
        FDL_TRY(codec->read_region(image, 1, all, &whole, error));
        highest = highest_value(&whole);
    }
    if (highest == 0 || highest >= BRIGHT)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the image's 16-bit values reach only %" PRIu32
                    " of 65535, so in 8 bits it would be nearly black; " DTYPE_CHOICES,
                    highest);
}
