/* Refuses an image that would lose bands, pages or depth, where the options ask for that.
 *
 * Such a file is not damaged, and a whole class may be stored that way. So the refusal is a mistake
 * in the pipeline and not a bad sample, and `on_error` does not apply. */
#ifndef FDL_IMAGE_CODECS_LOSSES_H
#define FDL_IMAGE_CODECS_LOSSES_H

#include "image/codecs/codec.h"

/* A file with fewer bands than the options keep is a bad sample. Call it after read_header(). */
fdl_status fdl_losses_check_channels(const fdl_decoding *image, fdl_error *error);

/* Call it after read_region(), so that a damaged file is a bad sample whatever its header claims.
 * `decoded` is what that has just given. The result depends on the whole picture, so it is the same
 * for every region. */
fdl_status fdl_losses_check(const fdl_codec *codec, fdl_decoding *image, const fdl_view *decoded,
                            fdl_error *error);

#endif
