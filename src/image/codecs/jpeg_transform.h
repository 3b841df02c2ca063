/* Has libjpeg turn a picture into quantised blocks, without coding them. */
#ifndef FDL_IMAGE_CODECS_JPEG_TRANSFORM_H
#define FDL_IMAGE_CODECS_JPEG_TRANSFORM_H

#include "image/codecs/jpeg_tokens.h"
#include "image/view.h"

/* Adds all of the picture's blocks to `tokens`. `*head` becomes the start of a baseline file, up to
 * its Huffman tables. It lies in the tokens' arena. */
fdl_status fdl_jpeg_transform(const fdl_view *view, int quality, bool full_chroma,
                              fdl_jpeg_tokens *tokens, fdl_bytes *head, fdl_error *error);

#endif
