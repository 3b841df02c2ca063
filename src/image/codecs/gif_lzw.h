/* Expands a GIF frame's LZW codes. It copies each code's string from the earlier output, which is
 * several times quicker than following a chain of prefixes for each pixel, as giflib does. */
#ifndef FDL_IMAGE_CODECS_GIF_LZW_H
#define FDL_IMAGE_CODECS_GIF_LZW_H

#include "core/arena.h"
#include "image/codecs/bytes.h"

/* `*blocks` starts at the frame's first block of data, and `value_bits` is the byte before that.
 * Returns `count` palette indexes in `scratch`, and moves `*blocks` past the frame. Returns NULL,
 * and leaves `*blocks` as it is, if the data has any flaw or memory runs out. */
const uint8_t *fdl_gif_expand(fdl_bytes *blocks, int value_bits, size_t count, fdl_arena *scratch);

#endif
