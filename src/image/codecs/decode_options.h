/* What a caller asks of the decoder, and what the decoder learns from an image's header. */
#ifndef FDL_IMAGE_CODECS_DECODE_OPTIONS_H
#define FDL_IMAGE_CODECS_DECODE_OPTIONS_H

#include "image/codecs/orientation.h"
#include "image/kernels/kernels.h"

typedef struct fdl_decode_options {
    int channels;       /* 1 or 3, or else a number of a TIFF's bands */
    int depth;          /* bytes for a channel: 1, or 2, which spreads 8-bit data over 0..65535 */
    bool exif;          /* turn the picture upright */
    int64_t max_pixels; /* a larger image is refused before its pixels are allocated */
    fdl_isa isa;
    bool as_stored; /* a PNG keeps its own depth, and its palette indices or grey in one channel */
    /* Each of these turns an image that would lose data into an error, which names the parameter
     * that allows the loss. */
    bool refuses_lost_bands; /* a TIFF's bands that are neither colour nor alpha */
    bool refuses_lost_pages; /* the later pages of a stack, but not the frames of an animation */
    bool refuses_lost_depth; /* over 8 bits, except in a colour picture that is not nearly black */
} fdl_decode_options;

typedef struct fdl_image_header {
    int width, height;
    int max_shrink; /* the largest draft divisor that the codec supports: 1, 2, 4 or 8 */
    fdl_orientation orientation; /* the steps that make the picture upright */
    bool depth_cut;              /* the file has more bits a channel than the options keep */
    bool colour; /* with `depth_cut`: the picture is neither grey nor measured bands */
} fdl_image_header;

#endif
