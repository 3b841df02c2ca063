/* Builds an fdl_jpeg_frame from the header that libjpeg has read. */
#ifndef FDL_IMAGE_JPEG_HEADER_H
#define FDL_IMAGE_JPEG_HEADER_H

#include <stdbool.h>

#include "image/codecs/bytes.h"
#include "image/jpeg/frame.h"

struct jpeg_decompress_struct;

/* Returns false unless the JPEG has valid tables and a single sequential Huffman scan in greyscale,
 * 4:4:4, 4:2:2 or 4:2:0. */
bool fdl_jpeg_frame_read(const struct jpeg_decompress_struct *info, fdl_bytes file,
                         fdl_jpeg_frame *frame);

#endif
