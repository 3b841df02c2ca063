/* Refuses an image if decoding would drop some of its bands, pages or depth, and the options forbid
 * that.
 *
 * Such a file is not damaged, and a whole class may be stored that way. So the refusal is a mistake
 * in the pipeline and not a bad sample, and `on_error` does not apply. */
#ifndef FDL_IMAGE_CODECS_DROPPED_DATA_H
#define FDL_IMAGE_CODECS_DROPPED_DATA_H

#include "image/codecs/codec.h"

/* Call this after read_header(). A file with fewer bands than the options ask for is a bad
 * sample. */
fdl_status fdl_check_band_count(const fdl_decoding *image, fdl_error *error);

/* Call this after read_region(), so that a damaged file is a bad sample whatever its header claims.
 * `decoded` is the result of read_region(). The answer depends on the whole picture, so it is the
 * same for every region. */
fdl_status fdl_check_dropped_data(const fdl_codec *codec, fdl_decoding *image,
                                  const fdl_view *decoded, fdl_error *error);

#endif
