/* Decodes an image file in two steps: first the header, which gives the size, and then a region.
 *
 * The format is recognized by the file's content. Sizes and regions refer to the upright picture,
 * after any draft scaling. A decoder's output never depends on the images that it decoded before.
 * Damaged or unsupported data is FDL_ERROR_DATA. Only one thread may use a decoder at a time. */
#ifndef FDL_IMAGE_CODECS_DECODE_H
#define FDL_IMAGE_CODECS_DECODE_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/codecs/decode_options.h"
#include "image/jpeg/index.h"
#include "image/kernels/kernels.h"
#include "image/view.h"

typedef struct fdl_decoder fdl_decoder;

/* Returns NULL when out of memory. */
fdl_decoder *fdl_decoder_new(const fdl_decode_options *options);
void fdl_decoder_free(fdl_decoder *decoder);

/* Starts to decode an image, and forgets any earlier image, finished or not. The caller must keep
 * `bytes` and `scratch` intact until fdl_decode_region() returns. After that it may reset the arena
 * at any time. */
fdl_status fdl_decode_header(fdl_decoder *decoder, const uint8_t *bytes, size_t size,
                             fdl_arena *scratch, fdl_image_header *header, fdl_error *error);

/* Returns the file's EXIF orientation from 1 to 8, whatever the options say, or 0 if the header
 * cannot be read. The decoder forgets the header that it had read before. */
int fdl_decode_orientation(fdl_decoder *decoder, fdl_bytes file, fdl_arena *scratch);

/* Decodes `region` of the picture after shrinking: its sides are the header's divided by `shrink`,
 * rounded up. The pixels equal that region of a full decode. `view` points into the arena, and may
 * be mirrored or have a negative stride. Call this at most once for each header. */
fdl_status fdl_decode_region(fdl_decoder *decoder, int shrink, fdl_rect region, fdl_view *view,
                             fdl_error *error);

bool fdl_decode_is_jpeg(fdl_bytes file);

/* The frame of a JPEG whose header shows that it can have a seek index, and else NULL. The frame is
 * valid until the next image. */
const fdl_jpeg_frame *fdl_decode_frame(fdl_decoder *decoder);

/* Whether the header is that of a JPEG whose baseline copy would have a frame. */
bool fdl_decode_can_recode(const fdl_decoder *decoder);

/* For such a JPEG, this may replace fdl_decode_region(). It writes a baseline JPEG to the arena
 * that decodes to the same pixels, and has the same EXIF data. FDL_ERROR_DATA means that there is
 * no such copy. That does not make the file bad. */
fdl_status fdl_decode_recode(fdl_decoder *decoder, fdl_bytes *copy, fdl_error *error);

/* For a JPEG with a seek index, this function and the next replace fdl_decode_region(). This one
 * finds the segments of the file that the region needs. `file_size` is the size of the whole file,
 * since the decoder may have been given only the header. The plan is valid until the next image. */
fdl_status fdl_decode_plan(fdl_decoder *decoder, fdl_bytes index, size_t file_size, fdl_rect region,
                           fdl_seek_plan *plan, fdl_error *error);

/* Decodes only the plan's segments. The pixels equal those that fdl_decode_region() would give. */

/* Decodes a plan's region. With `may_defer`, the view may get a row maker in place of stored rows.
 * The maker lasts until the decoder reads another header. */
fdl_status fdl_decode_planned(fdl_decoder *decoder, const fdl_seek_plan *plan, bool may_defer,
                              fdl_view *view, fdl_error *error);

/* Builds a seek index of at most `max_bytes` for a file, in `scratch`. The index is empty if the
 * file cannot have one, for whatever reason. The decoder forgets the header that it had read
 * before. */
fdl_status fdl_decode_index(fdl_decoder *decoder, fdl_bytes file, size_t max_bytes,
                            fdl_arena *scratch, fdl_bytes *index, fdl_error *error);

#endif
