/* Refuses an image that would lose bands, pages or depth, where the options ask for that. */
#ifndef FDL_IMAGE_LOSSES_H
#define FDL_IMAGE_LOSSES_H

#include "image/codec.h"

/* Call it after the codec's read_header(). */
fdl_status fdl_losses_check_header(const fdl_decoding *image, fdl_error *error);

/* Refuses a 16-bit picture whose values are all so low that its high bytes are nearly black.
 * `decoded` is what read_region() has just given. The result depends on the whole picture, so it is
 * the same for every region. */
fdl_status fdl_losses_check_range(const fdl_codec *codec, fdl_decoding *image,
                                  const fdl_view *decoded, fdl_error *error);

#endif
