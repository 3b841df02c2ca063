/* Decodes WebP with libwebp, which always takes its working memory from malloc(). A still image is
 * handled as an animation of one frame. */
#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"

static bool recognizes(fdl_bytes file)
{
    return FDL_BYTES_HAVE(file, 0, "RIFF") && FDL_BYTES_HAVE(file, 8, "WEBP");
}

#if !FDL_WITH_WEBP
FDL_DISABLED_CODEC(fdl_webp_codec, "WebP", recognizes, "webp");
#else
#include <webp/decode.h>
#include <webp/demux.h>

/* libwebpdemux links libwebp, so loading it gives the functions of both. The two "Internal" ones
 * are what the headers' inline WebPDemuxPartial() and WebPInitDecoderConfig() call. */
/* clang-format off */
#define LIBWEBP_FUNCTIONS(F) \
    F(WebPDecode) F(WebPDemuxDelete) F(WebPDemuxGetChunk) F(WebPDemuxGetFrame) F(WebPDemuxGetI) \
    F(WebPDemuxInternal) F(WebPDemuxReleaseChunkIterator) F(WebPDemuxReleaseIterator) \
    F(WebPIDecode) F(WebPIDelete) F(WebPIUpdate) F(WebPInitDecoderConfigInternal)
/* clang-format on */
FDL_LIBRARY(fdl_libwebp, FDL_LIBWEBPDEMUX_FILE, LIBWEBP_FUNCTIONS);

enum {
    /* Encoders leave at most about four bytes that the decoder does not ask for. */
    HELD_BACK_ZEROS = 8,
};

typedef struct frame {
    fdl_bytes bitstream;
    fdl_rect place; /* on the canvas; the demuxer has checked that the frame fits */
} frame;

static fdl_status fail_unreadable(bool cut_off, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "the WebP is %s", cut_off ? "cut off" : "damaged");
}

static bool find_first_frame(const WebPDemuxer *demuxer, frame *first)
{
    WebPIterator found;
    if (!fdl_libwebp.WebPDemuxGetFrame(demuxer, 1, &found))
        return false;
    first->bitstream = (fdl_bytes){found.fragment.bytes, found.fragment.size};
    first->place = (fdl_rect){found.x_offset, found.y_offset, found.width, found.height};
    fdl_libwebp.WebPDemuxReleaseIterator(&found);
    return true;
}

static fdl_bytes find_exif(const WebPDemuxer *demuxer)
{
    WebPChunkIterator found;
    if (!fdl_libwebp.WebPDemuxGetChunk(demuxer, "EXIF", 1, &found))
        return (fdl_bytes){0};
    const fdl_bytes exif = {found.chunk.bytes, found.chunk.size};
    fdl_libwebp.WebPDemuxReleaseChunkIterator(&found);
    return exif;
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    FDL_TRY(FDL_LOAD(fdl_libwebp, "decoding a WebP", error));
    image->state = fdl_arena_alloc(image->scratch, sizeof(frame));
    if (!image->state)
        return fdl_fail_memory(error);
    const WebPData data = {image->file.data, image->file.size};
    WebPDemuxState progress = WEBP_DEMUX_PARSE_ERROR;
    WebPDemuxer *demuxer =
        fdl_libwebp.WebPDemuxInternal(&data, true, &progress, WEBP_DEMUX_ABI_VERSION);
    const bool intact =
        demuxer && progress == WEBP_DEMUX_DONE && find_first_frame(demuxer, image->state);
    if (intact) {
        image->header = (fdl_image_header){
            .width = (int)fdl_libwebp.WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_WIDTH),
            .height = (int)fdl_libwebp.WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_HEIGHT),
            .max_shrink = 1,
        };
        image->exif = find_exif(demuxer);
    }
    fdl_libwebp.WebPDemuxDelete(demuxer);
    const bool cut_off = progress != WEBP_DEMUX_PARSE_ERROR && progress != WEBP_DEMUX_DONE;
    return intact ? FDL_OK : fail_unreadable(cut_off, error);
}

static bool ends_in_zeros(fdl_bytes bitstream)
{
    static const char zeros[HELD_BACK_ZEROS];
    return bitstream.size > HELD_BACK_ZEROS &&
           fdl_bytes_match(bitstream, bitstream.size - HELD_BACK_ZEROS, zeros, HELD_BACK_ZEROS);
}

/* An interrupted copy often leaves a file of the full size that ends in zeros, and zeros decode
 * without an error. A flat area can also end a good file in thousands of zeros, but then the
 * picture needs all of them. So the last few zeros are held back. If the picture is complete
 * without them, the file is cut off. */
static VP8StatusCode decode_to_last_byte(fdl_bytes bitstream, WebPDecoderConfig *config)
{
    WebPIDecoder *decoder = fdl_libwebp.WebPIDecode(NULL, 0, config);
    if (!decoder)
        return VP8_STATUS_OUT_OF_MEMORY;
    VP8StatusCode status =
        fdl_libwebp.WebPIUpdate(decoder, bitstream.data, bitstream.size - HELD_BACK_ZEROS);
    if (status == VP8_STATUS_OK)
        status = VP8_STATUS_NOT_ENOUGH_DATA;
    else if (status == VP8_STATUS_SUSPENDED)
        status = fdl_libwebp.WebPIUpdate(decoder, bitstream.data, bitstream.size);
    fdl_libwebp.WebPIDelete(decoder);
    return status;
}

static fdl_status decompress(fdl_bytes bitstream, const fdl_view *to, fdl_error *error)
{
    WebPDecoderConfig config;
    if (!fdl_libwebp.WebPInitDecoderConfigInternal(&config, WEBP_DECODER_ABI_VERSION))
        return fdl_fail(error, FDL_ERROR_SYSTEM, "libwebp is not the version that was built for");
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){
        .rgba = to->pixels,
        .stride = (int)to->stride,
        .size = (size_t)to->stride * (size_t)(to->height - 1) + fdl_view_row_size(to),
    };
    const bool suspect = ends_in_zeros(bitstream);
    const VP8StatusCode status =
        suspect ? decode_to_last_byte(bitstream, &config)
                : fdl_libwebp.WebPDecode(bitstream.data, bitstream.size, &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return fdl_fail_memory(error);
    return status == VP8_STATUS_OK ? FDL_OK : fail_unreadable(suspect, error);
}

/* Decodes the whole frame, since libwebp's own cropping changes the pixels at the edges. */
static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    const frame *first = image->state;
    fdl_view canvas = {
        .width = image->header.width,
        .height = image->header.height,
        .channels = 3,
        .depth = 1,
    };
    FDL_TRY(fdl_pixels_allocate(&canvas, image->scratch, error));
    if (first->place.width < canvas.width || first->place.height < canvas.height)
        memset(canvas.pixels, 0, (size_t)canvas.stride * (size_t)canvas.height);
    const fdl_view covered = fdl_view_crop(canvas, first->place);
    FDL_TRY(decompress(first->bitstream, &covered, error));
    *view = fdl_view_crop(canvas, region);
    return FDL_OK;
}

const fdl_codec fdl_webp_codec = {
    .name = "WebP",
    .recognizes = recognizes,
    .read_header = read_header,
    .read_region = read_region,
};
#endif
