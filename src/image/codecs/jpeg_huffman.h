/* Writes a baseline JPEG's scan with optimal Huffman tables. The bytes are those of libjpeg's
 * `optimize_coding`. libjpeg stores all coefficients for that, and goes through them twice. Here
 * each block becomes symbols at once, and only those are stored until their codes are known. */
#ifndef FDL_IMAGE_CODECS_JPEG_HUFFMAN_H
#define FDL_IMAGE_CODECS_JPEG_HUFFMAN_H

#include "core/arena.h"
#include "image/codecs/bytes.h"

typedef struct fdl_jpeg_symbols fdl_jpeg_symbols;

/* Everything is allocated in `scratch`. Each function returns NULL or false when out of memory. */
fdl_jpeg_symbols *fdl_jpeg_symbols_new(fdl_arena *scratch);

/* Adds the scan's next block, whose quantised coefficients are given row by row. The first
 * component has the tables numbered 0, and the other two share those numbered 1. */
bool fdl_jpeg_symbols_add(fdl_jpeg_symbols *symbols, int component, const int16_t block[64]);

/* Makes the file: `frame`, the tables, `scan_header`, the scan and an end marker. */
bool fdl_jpeg_symbols_write(fdl_jpeg_symbols *symbols, fdl_bytes frame, fdl_bytes scan_header,
                            fdl_bytes *file);

#endif
