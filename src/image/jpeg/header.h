/* Describes a JPEG by the headers that libjpeg has read. */
#ifndef FDL_IMAGE_JPEG_HEADER_H
#define FDL_IMAGE_JPEG_HEADER_H

#include <stdbool.h>

#include "image/codecs/bytes.h"
#include "image/jpeg/frame.h"

struct jpeg_decompress_struct;

/* Whether the block decoders can make this picture, however it is coded. They take greyscale,
 * 4:4:4, 4:2:2 and 4:2:0. */
bool fdl_jpeg_picture_fits(const struct jpeg_decompress_struct *info, fdl_bytes file);

/* Returns false unless the picture fits, and has valid tables and a single sequential Huffman
 * scan. */
bool fdl_jpeg_frame_read(const struct jpeg_decompress_struct *info, fdl_bytes file,
                         fdl_jpeg_frame *frame);

/* Reads the AC table of the current scan's first component. Returns false if it is invalid. */
bool fdl_jpeg_ac_table_read(const struct jpeg_decompress_struct *info, fdl_huffman *table);

/* Whether the scans that libjpeg has read give every bit of every coefficient. Where a progressive
 * file leaves out some bits, libjpeg smooths its blocks. */
bool fdl_jpeg_has_all_bits(const struct jpeg_decompress_struct *info);

#endif
