/* Decodes a scan of a progressive JPEG that adds one bit to AC coefficients (annex G.1.2.3 of the
 * standard). Such scans take over half of libjpeg's time, because it branches on every coefficient.
 * Here a block's coefficients are a set of bits. */
#ifndef FDL_IMAGE_JPEG_REFINEMENT_H
#define FDL_IMAGE_JPEG_REFINEMENT_H

#include "image/jpeg/codes.h"

/* Readable bytes that must follow a scan's data. */
#define FDL_REFINEMENT_SLACK (FDL_MAX_BLOCK_BYTES + sizeof(uint64_t))

/* A scan of one component, without restart markers. */
typedef struct fdl_refinement {
    fdl_bytes data; /* without byte stuffing */
    fdl_huffman table;
    int first, last;      /* of the coefficients, in zigzag order and from 1 on */
    int bit;              /* that the scan adds */
    int16_t (**rows)[64]; /* of blocks, whose coefficients go row by row */
    size_t width, height; /* in blocks */
} fdl_refinement;

/* Returns false if the scan has any flaw, such as too few or too many bytes. The blocks are then
 * useless. */
bool fdl_refine(const fdl_refinement *scan);

#endif
