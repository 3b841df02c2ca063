/* The tables for bit readers that are the lanes of a vector, and decode one symbol each at a step.
 *
 * Lanes look their codes up by permuting the bytes of two vectors, since loading from a different
 * address for each lane is slow. So a table has only 128 entries. Long Huffman codes begin with
 * many ones, and an entry stands for a number of leading ones, then a zero, and then three more
 * bits. That tells all but the rarest codes apart. The others are left to fdl_codes_search(). */
#ifndef FDL_IMAGE_JPEG_LANES_H
#define FDL_IMAGE_JPEG_LANES_H

#include <stdint.h>

#include "image/jpeg/frame.h"

enum {
    FDL_LANES = 64,
    FDL_LANE_ENTRIES = 128,
    FDL_LANE_UNKNOWN = 0x7f,      /* the bits of a code that is not in the table */
    FDL_LANE_END_OF_BLOCK = 0xff, /* the symbol of every code that ends a block */
};

typedef struct fdl_lane_codes {
    /* For each of the frame's Huffman tables: the bits of a code and its coefficient, and its
     * symbol. */
    _Alignas(64) uint8_t bits[4][FDL_LANE_ENTRIES], symbols[4][FDL_LANE_ENTRIES];
    /* Indexed by a reader's count divided by 64, which numbers the blocks from 1. The first two say
     * whether the block uses the second DC table and the second AC table (0xff or 0). The last two
     * are the bytes of its first coefficient's position. */
    uint8_t second_dc[64], second_ac[64], start_low[64], start_high[64];
    uint8_t offsets[64]; /* of each coefficient from its block's first, in stream order */
} fdl_lane_codes;

/* Fills `bits` and `symbols`. The entry for the next 32 bits of a stream is found by inverting
 * them, setting bit 16, and converting that to a float, rounded down. It is bits 20 to 26 of the
 * float. */
void fdl_lane_codes_make(fdl_lane_codes *codes, const fdl_jpeg_frame *frame);

#endif
