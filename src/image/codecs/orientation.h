/* Converts between a picture as it is stored and as it is meant to be seen. */
#ifndef FDL_IMAGE_CODECS_ORIENTATION_H
#define FDL_IMAGE_CODECS_ORIENTATION_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/view.h"

/* The steps that make a stored picture upright, in the order in which they apply. `mirror` flips
 * left and right, and `upend` flips top and bottom. */
typedef struct fdl_orientation {
    bool transpose, mirror, upend;
} fdl_orientation;

/* `number` is an EXIF orientation, from 1 to 8. */
fdl_orientation fdl_orientation_numbered(int number);

/* Returns the stored rectangle that holds `region` of the upright picture. `width` and `height` are
 * those of the upright picture. */
fdl_rect fdl_orientation_locate(fdl_orientation orientation, int width, int height,
                                fdl_rect region);

/* Makes `view` upright. Only transposing copies pixels. */
fdl_status fdl_orientation_apply(fdl_orientation orientation, fdl_view *view, fdl_arena *scratch,
                                 fdl_error *error);

#endif
