#include "image/decode.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "image/codec.h"
#include "image/convert.h"
#include "image/exif.h"
#include "image/foreign.h"
#include "image/orientation.h"

#define ADDRESS_OF(codec) &(codec),
static const fdl_codec *const codecs[] = {FDL_CODECS(ADDRESS_OF)};
enum {
    CODEC_COUNT = sizeof codecs / sizeof(const fdl_codec *)
};

struct fdl_decoder {
    fdl_decode_options options;
    void *states[CODEC_COUNT];

    /* The image between its header and its region. */
    const fdl_codec *codec;
    fdl_decoding image;
    fdl_orientation orientation;
    fdl_image_header upright;
};

fdl_decoder *fdl_decoder_new(const fdl_decode_options *options)
{
    fdl_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->options = *options;
    for (int i = 0; i < CODEC_COUNT; i++) {
        if (!codecs[i]->create)
            continue;
        decoder->states[i] = codecs[i]->create();
        if (!decoder->states[i]) {
            fdl_decoder_free(decoder);
            return NULL;
        }
    }
    return decoder;
}

void fdl_decoder_free(fdl_decoder *decoder)
{
    if (!decoder)
        return;
    for (int i = 0; i < CODEC_COUNT; i++)
        if (decoder->states[i])
            codecs[i]->destroy(decoder->states[i]);
    free(decoder);
}

static fdl_status fail_unrecognized(fdl_bytes file, fdl_error *error)
{
    const char *name = fdl_foreign_name(file);
    fdl_fail(error, FDL_ERROR_DATA, "cannot decode %s; the supported formats are ",
             name ? name : "content of an unknown kind");
    for (int i = 0; i < CODEC_COUNT; i++) {
        const char *separator = i == CODEC_COUNT - 1 ? " and " : ", ";
        fdl_error_append(error, "%s%s", i == 0 ? "" : separator, codecs[i]->name);
    }
    return FDL_ERROR_DATA;
}

static fdl_status check_pixel_limit(const fdl_image_header *header, int64_t limit, fdl_error *error)
{
    const int64_t pixels = (int64_t)header->width * header->height;
    if (pixels <= limit)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the image is %d x %d, which is %" PRId64 " pixels, and the limit is %" PRId64
                    "; raise `max_pixels` to decode it",
                    header->width, header->height, pixels, limit);
}

fdl_status fdl_decode_header(fdl_decoder *decoder, const uint8_t *bytes, size_t size,
                             fdl_arena *scratch, fdl_image_header *header, fdl_error *error)
{
    const fdl_bytes file = {bytes, size};
    int format = 0;
    while (format < CODEC_COUNT && !codecs[format]->recognizes(file))
        format++;
    if (format == CODEC_COUNT)
        return fail_unrecognized(file, error);

    fdl_decoding *image = &decoder->image;
    *image = (fdl_decoding){&decoder->options, file, scratch, decoder->states[format]};
    decoder->codec = codecs[format];
    FDL_TRY(decoder->codec->read_header(image, error));

    decoder->orientation =
        fdl_orientation_numbered(decoder->options.exif ? fdl_exif_orientation(image->exif) : 1);
    decoder->upright = image->header;
    if (decoder->orientation.transpose) {
        decoder->upright.width = image->header.height;
        decoder->upright.height = image->header.width;
    }
    *header = decoder->upright;
    return check_pixel_limit(header, decoder->options.max_pixels, error);
}

fdl_status fdl_decode_region(fdl_decoder *decoder, int shrink, fdl_rect region, fdl_view *view,
                             fdl_error *error)
{
    fdl_decoding *image = &decoder->image;
    const int width = (int)FDL_DIVIDE_UP((int64_t)decoder->upright.width, shrink);
    const int height = (int)FDL_DIVIDE_UP((int64_t)decoder->upright.height, shrink);
    const fdl_rect stored = fdl_orientation_locate(decoder->orientation, width, height, region);
    FDL_TRY(decoder->codec->read_region(image, shrink, stored, view, error));
    if (view->channels > decoder->options.channels)
        fdl_convert_rgb_to_grey(view);
    if (view->depth < decoder->options.depth)
        FDL_TRY(fdl_convert_deepen(view, image->scratch, error));
    return fdl_orientation_apply(decoder->orientation, view, image->scratch, error);
}
