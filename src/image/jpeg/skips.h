/* Lookup tables for skipping a block's AC coefficients. Building a seek index needs only where each
 * block ends, and a bound on its energy. So one lookup can cover all the symbols that begin in the
 * next few bits. */
#ifndef FDL_IMAGE_JPEG_SKIPS_H
#define FDL_IMAGE_JPEG_SKIPS_H

#include <stdint.h>

#include "image/jpeg/frame.h"

enum {
    FDL_SKIP_BITS = 12,    /* in one lookup */
    FDL_SKIP_UNKNOWN = 64, /* an `advance`: the next symbol is not in the table */
    FDL_SKIP_ENDS = 128,   /* added to `advance` if the last symbol ends the block */
    FDL_SKIP_WEIGHT_UNIT = 4,
};

typedef struct fdl_skip {
    _Alignas(4) uint8_t bits; /* of the symbols and their coefficients */
    uint8_t advance;          /* how many coefficients they cover, which is below 64 */
    uint16_t weight;          /* in those units, at least the sum of the coefficients' squares */
} fdl_skip;

typedef struct fdl_skips {
    /* From index 2^n on, the table for lookups of n bits. The shorter ones only serve to make the
     * longest. */
    fdl_skip all[2 << FDL_SKIP_BITS];
} fdl_skips;

/* Returns the table, which is indexed by the next FDL_SKIP_BITS bits. */
const fdl_skip *fdl_skips_make(fdl_skips *skips, const fdl_huffman *huffman);

#endif
