/* What a file format gives the decoder. A new one is a file that defines an fdl_codec, and a line
 * in FDL_CODECS.
 *
 * A codec sees the picture as it is stored. The decoder checks the pixel limit between its two
 * steps, and afterwards converts the pixels and turns them upright. */
#ifndef FDL_IMAGE_CODECS_CODEC_H
#define FDL_IMAGE_CODECS_CODEC_H

#include "core/library.h"
#include "image/codecs/bytes.h"
#include "image/codecs/decode.h"

#define FDL_CODECS(CODEC) \
    CODEC(fdl_jpeg_codec) \
    CODEC(fdl_png_codec)  \
    CODEC(fdl_webp_codec) \
    CODEC(fdl_bmp_codec)  \
    CODEC(fdl_gif_codec)  \
    CODEC(fdl_tiff_codec) \
    CODEC(fdl_pnm_codec)

/* One image on its way through a codec. It can be dropped at any point, so it owns nothing. */
typedef struct fdl_decoding {
    const fdl_decode_options *options;
    fdl_bytes file;
    fdl_arena *scratch;
    void *state; /* what create() gave; without that, the codec's to point into `scratch` */

    /* Set by read_header(). */
    fdl_image_header header;
    fdl_bytes exif;   /* empty if there is none */
    int orientation;  /* as EXIF numbers it, from a format that has no `exif`; else 0 */
    int bands;        /* how many the file has, if some are neither colour nor alpha; else 0 */
    bool keeps_bands; /* read_region() gives the options' number of channels, unconverted */
    bool more_pages;  /* looked for only if the options refuse to lose them */
} fdl_decoding;

typedef struct fdl_codec {
    const char *name;
    bool (*recognizes)(fdl_bytes file);

    /* Optional: state that lasts from image to image. NULL when out of memory. */
    void *(*create)(void);
    void (*destroy)(void *state);

    /* Takes no memory in proportion to the pixels. */
    fdl_status (*read_header)(fdl_decoding *image, fdl_error *error);

    /* Gives 1 or 3 channels unless it `keeps_bands`, of depth 1 or 2: best the options', where that
     * comes cheap. It keeps all of the depth if the options refuse to lose any. */
    fdl_status (*read_region)(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error);

    /* Optional: whether, by its header, the image could have a seek index. */
    bool (*read_frame)(fdl_decoding *image, fdl_jpeg_frame *frame);
} fdl_codec;

/* Defines the codec of a meson feature that is off. It recognizes the format, and then fails with a
 * message that names the feature. */
#define FDL_DISABLED_CODEC(codec, format, recognize, feature)              \
    static fdl_status fail_disabled(fdl_decoding *image, fdl_error *error) \
    {                                                                      \
        return fdl_fail_disabled(feature, "decoding a " format, error);    \
    }                                                                      \
    const fdl_codec codec = {format, recognize, .read_header = fail_disabled}

#define FDL_DECLARE_CODEC(codec) extern const fdl_codec codec;
FDL_CODECS(FDL_DECLARE_CODEC)

#endif
