#include "image/codecs/decode.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"
#include "image/codecs/dropped_data.h"
#include "image/codecs/exif.h"
#include "image/codecs/unsupported.h"
#include "image/jpeg/blocks.h"

#define ADDRESS_OF(codec) &(codec),
static const fdl_codec *const codecs[] = {FDL_CODECS(ADDRESS_OF)};
enum {
    CODEC_COUNT = sizeof codecs / sizeof(const fdl_codec *),
    MAX_RECODED_PIXELS = 1 << 25, /* a copy of more would seldom be small enough to keep */
};

struct fdl_decoder {
    fdl_decode_options options;
    void *states[CODEC_COUNT];

    /* The current image, from fdl_decode_header() until its region is decoded. */
    const fdl_codec *codec;
    fdl_decoding image;
    fdl_image_header upright;
    bool has_frame; /* `frame` has been read */
    fdl_jpeg_frame frame;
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
    const char *name = fdl_unsupported_format_name(file);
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

static fdl_status read_header(fdl_decoder *decoder, fdl_bytes file, fdl_arena *scratch,
                              fdl_error *error)
{
    int format = 0;
    while (format < CODEC_COUNT && !codecs[format]->recognizes(file))
        format++;
    if (format == CODEC_COUNT)
        return fail_unrecognized(file, error);
    decoder->image = (fdl_decoding){&decoder->options, file, scratch, decoder->states[format]};
    decoder->codec = codecs[format];
    decoder->has_frame = false;
    return decoder->codec->read_header(&decoder->image, error);
}

static int orientation_number(const fdl_decoding *image)
{
    return image->orientation ? image->orientation : fdl_exif_orientation(image->exif);
}

int fdl_decode_orientation(fdl_decoder *decoder, fdl_bytes file, fdl_arena *scratch)
{
    fdl_error ignored;
    const fdl_status status = read_header(decoder, file, scratch, &ignored);
    return status == FDL_OK ? orientation_number(&decoder->image) : 0;
}

fdl_status fdl_decode_header(fdl_decoder *decoder, const uint8_t *bytes, size_t size,
                             fdl_arena *scratch, fdl_image_header *header, fdl_error *error)
{
    const fdl_decoding *image = &decoder->image;
    FDL_TRY(read_header(decoder, (fdl_bytes){bytes, size}, scratch, error));
    FDL_TRY(fdl_check_band_count(image, error));

    decoder->upright = image->header;
    const int number = orientation_number(image);
    decoder->upright.orientation = fdl_orientation_numbered(decoder->options.exif ? number : 1);
    if (decoder->upright.orientation.transpose) {
        decoder->upright.width = image->header.height;
        decoder->upright.height = image->header.width;
    }
    *header = decoder->upright;
    return check_pixel_limit(header, decoder->options.max_pixels, error);
}

static fdl_rect locate(const fdl_decoder *decoder, int shrink, fdl_rect region)
{
    const int width = (int)FDL_DIVIDE_UP((int64_t)decoder->upright.width, shrink);
    const int height = (int)FDL_DIVIDE_UP((int64_t)decoder->upright.height, shrink);
    return fdl_orientation_locate(decoder->upright.orientation, width, height, region);
}

static fdl_status finish(const fdl_decoder *decoder, fdl_view *view, fdl_error *error)
{
    fdl_arena *scratch = decoder->image.scratch;
    if (decoder->options.as_stored)
        return fdl_orientation_apply(decoder->upright.orientation, view, scratch, error);
    if (view->depth > decoder->options.depth)
        fdl_convert_keep_high_bytes(view);
    if (view->channels > decoder->options.channels)
        fdl_convert_rgb_to_grey(view);
    if (view->depth < decoder->options.depth)
        FDL_TRY(fdl_convert_to_16_bits(view, scratch, error));
    if (view->channels < decoder->options.channels)
        FDL_TRY(fdl_convert_grey_to_rgb(view, scratch, error));
    return fdl_orientation_apply(decoder->upright.orientation, view, scratch, error);
}

fdl_status fdl_decode_region(fdl_decoder *decoder, int shrink, fdl_rect region, fdl_view *view,
                             fdl_error *error)
{
    FDL_TRY(decoder->codec->read_region(&decoder->image, shrink, locate(decoder, shrink, region),
                                        view, error));
    FDL_TRY(fdl_check_dropped_data(decoder->codec, &decoder->image, view, error));
    return finish(decoder, view, error);
}

const fdl_jpeg_frame *fdl_decode_frame(fdl_decoder *decoder)
{
    if (!decoder->has_frame && decoder->codec->read_frame)
        decoder->has_frame = decoder->codec->read_frame(&decoder->image, &decoder->frame);
    return decoder->has_frame ? &decoder->frame : NULL;
}

bool fdl_decode_is_jpeg(fdl_bytes file)
{
    return fdl_jpeg_codec.recognizes(file);
}

bool fdl_decode_can_recode(const fdl_decoder *decoder)
{
    return decoder->codec->can_recode && decoder->codec->can_recode(&decoder->image) &&
           (int64_t)decoder->upright.width * decoder->upright.height <= MAX_RECODED_PIXELS;
}

fdl_status fdl_decode_recode(fdl_decoder *decoder, fdl_bytes *copy, fdl_error *error)
{
    return decoder->codec->recode(&decoder->image, copy, error);
}

fdl_status fdl_decode_plan(fdl_decoder *decoder, fdl_bytes index, size_t file_size, fdl_rect region,
                           fdl_seek_plan *plan, fdl_error *error)
{
    if (!fdl_decode_frame(decoder)) {
        fdl_fail(error, FDL_ERROR_DATA, "the image has a seek index, but is no baseline JPEG");
        return FDL_ERROR_DATA;
    }
    return fdl_seek_plan_make(plan, &decoder->frame, index, file_size, locate(decoder, 1, region),
                              error);
}

fdl_status fdl_decode_planned(fdl_decoder *decoder, const fdl_seek_plan *plan, bool may_defer,
                              fdl_view *view, fdl_error *error)
{
    const fdl_kernels *kernels = fdl_kernels_for(decoder->options.isa);
    fdl_arena *scratch = decoder->image.scratch;
    fdl_plane planes[3];
    FDL_TRY(fdl_blocks_decode(kernels, plan, decoder->image.file, scratch, planes, error));
    const fdl_orientation turn = decoder->upright.orientation;
    const bool deferred = may_defer && decoder->options.channels == 3 &&
                          decoder->options.depth == 1 && !turn.transpose && !turn.upend;
    FDL_TRY(fdl_planes_convert(kernels, plan, planes, decoder->options.channels, deferred, scratch,
                               view, error));
    return finish(decoder, view, error);
}

fdl_status fdl_decode_index(fdl_decoder *decoder, fdl_bytes file, size_t max_bytes,
                            fdl_arena *scratch, fdl_bytes *index, fdl_error *error)
{
    *index = (fdl_bytes){0};
    if (!fdl_decode_is_jpeg(file))
        return FDL_OK;
    const fdl_status status =
        fdl_decode_header(decoder, file.data, file.size, scratch, &(fdl_image_header){0}, error);
    if (status != FDL_OK || !fdl_decode_frame(decoder))
        return status == FDL_ERROR_DATA ? FDL_OK : status;
    const int spacing = fdl_seek_spacing(&decoder->frame, max_bytes);
    return spacing ? fdl_seek_index_build(&decoder->frame, file, spacing, scratch, index, error)
                   : FDL_OK;
}
