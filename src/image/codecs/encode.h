/* Encodes pixels as JPEG or PNG. The same pixels give the same bytes on any CPU. */
#ifndef FDL_IMAGE_CODECS_ENCODE_H
#define FDL_IMAGE_CODECS_ENCODE_H

#include <feedline/tensor.h>

#include "core/arena.h"
#include "image/view.h"

/* For both functions, the view must have 1 or 3 channels and must not be mirrored. The file is
 * allocated in `scratch`. A picture that the format cannot hold is FDL_ERROR_DATA. */

/* The depth must be 1. Without `full_chroma`, colour has half the resolution in each direction. */
fdl_status fdl_encode_jpeg(const fdl_view *view, int quality, bool full_chroma, fdl_arena *scratch,
                           fdl_string *file, fdl_error *error);

/* The depth may be 1 or 2. */
fdl_status fdl_encode_png(const fdl_view *view, fdl_arena *scratch, fdl_string *file,
                          fdl_error *error);

#endif
