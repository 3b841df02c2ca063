#include "image/codecs/dropped_data.h"

#include "core/error.h"
#include "image/codecs/values.h"

#define DTYPE_CHOICES \
    "give `dtype: uint16` to keep the values, or `dtype: uint8` to keep only their high 8 bits"

enum {
    /* Sensors of 10 and 12 bits stay below this when their values are stored unscaled. */
    MIN_BRIGHT_VALUE = 1 << 12,
    /* If fewer than one value in this many is bright, those values are taken for hot pixels or a
     * caption. */
    VALUES_PER_BRIGHT = 100,
};

fdl_status fdl_check_band_count(const fdl_decoding *image, fdl_error *error)
{
    const fdl_decode_options *options = image->options;
    if (options->channels != 1 && options->channels != 3 && !image->keeps_bands)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "`channels: %d` needs a grey or RGB TIFF with at least that many bands",
                        options->channels);
    return FDL_OK;
}

static fdl_status check_layout(const fdl_decoding *image, fdl_error *error)
{
    const fdl_decode_options *options = image->options;
    if (options->refuses_lost_bands && image->bands > 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the TIFF has %d bands, and some are neither colour nor alpha; give "
                        "`channels: %d` to keep them all, or a smaller `channels` to drop the "
                        "later ones",
                        image->bands, image->bands);
    if (image->more_pages)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the file is a stack of several pages; give `pages: first` to drop the "
                        "later ones, or save each page as a file of its own");
    if (options->refuses_lost_depth && image->header.depth_cut && !image->header.colour)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the image has more than 8 bits for each value; " DTYPE_CHOICES);
    return FDL_OK;
}

typedef struct brightness {
    int64_t bright, nonzero; /* numbers of values */
} brightness;

static bool is_bright_enough(int64_t bright, int64_t values)
{
    return bright * VALUES_PER_BRIGHT >= values;
}

/* Counting stops once there are enough bright values for a picture of `total` values. */
static brightness count_values(const fdl_view *view, int64_t total)
{
    const size_t count = (size_t)view->width * (size_t)view->channels;
    brightness found = {0};
    for (int y = 0; y < view->height && !is_bright_enough(found.bright, total); y++) {
        const uint8_t *row = fdl_view_row(view, y);
        for (size_t i = 0; i < count; i++) {
            const uint32_t value = fdl_value_get(row, i, view->depth);
            found.bright += value >= MIN_BRIGHT_VALUE;
            found.nonzero += value > 0;
        }
    }
    return found;
}

/* Refuses a 16-bit picture whose high bytes are nearly black. */
static fdl_status check_range(const fdl_codec *codec, fdl_decoding *image, const fdl_view *decoded,
                              fdl_error *error)
{
    if (!image->options->refuses_lost_depth || decoded->depth == 1)
        return FDL_OK;
    const fdl_rect all = {0, 0, image->header.width, image->header.height};
    const int64_t total = (int64_t)all.width * all.height * decoded->channels;
    brightness found = count_values(decoded, total);
    if (!is_bright_enough(found.bright, total) &&
        (decoded->width < all.width || decoded->height < all.height)) {
        fdl_view whole;
        FDL_TRY(codec->read_header(image, error));
        FDL_TRY(codec->read_region(image, 1, all, &whole, error));
        found = count_values(&whole, total);
    }
    /* A black background loses nothing, so zeros do not count against a picture. */
    if (is_bright_enough(found.bright, found.nonzero))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "all or nearly all of the image's 16-bit values are below %d of 65535, so in 8 "
                    "bits it would be nearly black; " DTYPE_CHOICES,
                    MIN_BRIGHT_VALUE);
}

fdl_status fdl_check_dropped_data(const fdl_codec *codec, fdl_decoding *image,
                                  const fdl_view *decoded, fdl_error *error)
{
    FDL_TRY(check_layout(image, error));
    return image->header.depth_cut ? check_range(codec, image, decoded, error) : FDL_OK;
}
