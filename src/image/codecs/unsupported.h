/* Names the content of a file that no codec recognizes, since "not an image" would leave the user
 * guessing. */
#ifndef FDL_IMAGE_CODECS_UNSUPPORTED_H
#define FDL_IMAGE_CODECS_UNSUPPORTED_H

#include "image/codecs/bytes.h"

/* Returns a phrase such as "a HEIC image", or NULL if the content is unknown. */
const char *fdl_unsupported_format_name(fdl_bytes file);

#endif
