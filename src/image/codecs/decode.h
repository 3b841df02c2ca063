/* Turning the bytes of an image file into pixels, in two steps: the size, then a region.
 *
 * The format is told by content. Sizes and regions are those of the upright picture, after any
 * draft scaling. What a decoder gives never depends on the images that it saw before. Damaged or
 * unsupported data is FDL_ERROR_DATA. One thread uses a decoder at a time. */
#ifndef FDL_IMAGE_CODECS_DECODE_H
#define FDL_IMAGE_CODECS_DECODE_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/codecs/orientation.h"
#include "image/jpeg/index.h"
#include "image/kernels/kernels.h"
#include "image/view.h"

typedef struct fdl_decoder fdl_decoder;

typedef struct fdl_decode_options {
    int channels;       /* 1 or 3, or else a number of a TIFF's bands */
    int depth;          /* bytes for a channel: 1, or 2, which spreads 8-bit data over 0..65535 */
    bool exif;          /* turn the picture upright */
    int64_t max_pixels; /* a header that claims more is refused before any pixel memory is taken */
    fdl_isa isa;
    bool as_stored; /* a PNG keeps its own depth, and its palette indices or grey in one channel */
    /* Each of these makes an image an error, with the name of the parameter that would allow it. */
    bool refuses_lost_bands; /* a TIFF's bands that are neither colour nor alpha */
    bool refuses_lost_pages; /* the later pages of a stack, but not the frames of an animation */
    bool refuses_lost_depth; /* over 8 bits, except in a colour picture that is not nearly black */
} fdl_decode_options;

typedef struct fdl_image_header {
    int width, height;
    int max_shrink;              /* the largest draft divisor on offer: 1, 2, 4 or 8 */
    fdl_orientation orientation; /* that makes it upright */
    bool depth_cut;              /* the file has more bits a channel than the options keep */
    bool colour;                 /* with `depth_cut`: it is not grey, nor a set of measured bands */
} fdl_image_header;

/* NULL when out of memory. */
fdl_decoder *fdl_decoder_new(const fdl_decode_options *options);
void fdl_decoder_free(fdl_decoder *decoder);

/* Starts on an image, and drops any earlier one, finished or not. `bytes` and `scratch` stay as
 * they are until fdl_decode_region() returns; after that the arena may be reset at any time. */
fdl_status fdl_decode_header(fdl_decoder *decoder, const uint8_t *bytes, size_t size,
                             fdl_arena *scratch, fdl_image_header *header, fdl_error *error);

/* The file's EXIF orientation from 1 to 8, whatever the options say, or 0 if its header is damaged.
 * The decoder forgets the header that it had read before. */
int fdl_decode_orientation(fdl_decoder *decoder, fdl_bytes file, fdl_arena *scratch);

/* Decodes `region` of the picture whose sides are the header's divided by `shrink`, rounded up.
 * The pixels equal that region of a whole decode. `view` points into the arena, and may be
 * mirrored or have a negative stride. Called once for each header. */
fdl_status fdl_decode_region(fdl_decoder *decoder, int shrink, fdl_rect region, fdl_view *view,
                             fdl_error *error);

/* In place of fdl_decode_region(), for a JPEG with a seek index: finds the segments that the region
 * needs in a file of `file_size`, of which the decoder may have been given only the header. The
 * plan is valid until the next image. */
fdl_status fdl_decode_plan(fdl_decoder *decoder, fdl_bytes index, size_t file_size, fdl_rect region,
                           fdl_seek_plan *plan, fdl_error *error);

/* Decodes just those, to the pixels that fdl_decode_region() would give. */
fdl_status fdl_decode_planned(fdl_decoder *decoder, const fdl_seek_plan *plan, fdl_view *view,
                              fdl_error *error);

/* Starts on a file, and gives it a seek index of at most `most_bytes` in `scratch`; an empty one if
 * it can have none, for whatever reason. */
fdl_status fdl_decode_index(fdl_decoder *decoder, fdl_bytes file, size_t most_bytes,
                            fdl_arena *scratch, fdl_bytes *index, fdl_error *error);

#endif
