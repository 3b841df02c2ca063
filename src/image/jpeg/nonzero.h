/* Finds a block's coefficients that are not 0, so that a loop can visit only those. */
#ifndef FDL_IMAGE_JPEG_NONZERO_H
#define FDL_IMAGE_JPEG_NONZERO_H

#include <endian.h>
#include <stdint.h>

typedef struct fdl_zigzag_sets {
    /* For each row of a block, and each set of its columns, the same set in zigzag order. */
    uint64_t of_row[8][256];
} fdl_zigzag_sets;

/* The result lives as long as the program. */
const fdl_zigzag_sets *fdl_zigzag_sets_get(void);

/* Has a bit for each AC coefficient that is not 0, in zigzag order. The block goes row by row. */
static inline uint64_t fdl_find_nonzero(const fdl_zigzag_sets *sets, const int16_t *block)
{
    uint64_t rows[8], found = 0;
    uint8_t *flags = (uint8_t *)rows;
    for (int i = 0; i < 64; i++)
        flags[i] = block[i] != 0;
    for (int row = 0; row < 8; row++) /* the product has all eight flags in its top byte */
        found |= sets->of_row[row][le64toh(rows[row]) * UINT64_C(0x0102040810204080) >> 56];
    return found;
}

#endif
