/* Reads the orientation, the only EXIF tag that changes what a picture looks like. */
#ifndef FDL_IMAGE_CODECS_EXIF_H
#define FDL_IMAGE_CODECS_EXIF_H

#include "image/codecs/bytes.h"

#define FDL_EXIF_PREFIX "Exif\0\0"

/* Returns 1 to 8, and 1 (upright) if the tag is missing or malformed. `exif` may start with
 * FDL_EXIF_PREFIX. */
int fdl_exif_orientation(fdl_bytes exif);

#endif
