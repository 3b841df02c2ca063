/* Naming content that no codec takes, since "not an image" leaves the user guessing. */
#ifndef FDL_IMAGE_CODECS_UNSUPPORTED_H
#define FDL_IMAGE_CODECS_UNSUPPORTED_H

#include "image/codecs/bytes.h"

/* Such as "a HEIC image"; NULL if nothing gives it away. */
const char *fdl_foreign_name(fdl_bytes file);

#endif
