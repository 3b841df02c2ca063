/* Turning pixels into JPEG and PNG bytes. The same pixels give the same bytes on any CPU. */
#ifndef FDL_IMAGE_CODECS_ENCODE_H
#define FDL_IMAGE_CODECS_ENCODE_H

#include <feedline/tensor.h>

#include "core/arena.h"
#include "image/view.h"

/* The view has 1 or 3 channels and is not mirrored. The file lies in `scratch`. A picture that the
 * format cannot hold is FDL_ERROR_DATA. */

/* For a depth of 1. Unless `full_chroma`, colour has half the resolution each way. */
fdl_status fdl_encode_jpeg(const fdl_view *view, int quality, bool full_chroma, fdl_arena *scratch,
                           fdl_string *file, fdl_error *error);

/* For a depth of 1 or 2. */
fdl_status fdl_encode_png(const fdl_view *view, fdl_arena *scratch, fdl_string *file,
                          fdl_error *error);

#endif
