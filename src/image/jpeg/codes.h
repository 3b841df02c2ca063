/* Huffman decoding of a JPEG scan on the CPU. This file removes byte stuffing and builds lookup
 * tables. A lookup maps the next bits to everything that a symbol does, so the decoder needs no
 * branch on the kind of symbol. */
#ifndef FDL_IMAGE_JPEG_CODES_H
#define FDL_IMAGE_JPEG_CODES_H

#include <stdbool.h>

#include "image/codecs/bytes.h"
#include "image/jpeg/frame.h"

enum {
    FDL_CODE_BITS = 10,     /* bits in one lookup: a code and its coefficient's sign */
    FDL_MAX_FAST_BITS = 18, /* the longest code plus coefficient in a lookup table */
    FDL_MAX_BLOCK_BYTES = 64 * (FDL_MAX_CODE + FDL_MAX_DC_BITS) / 8,
};

typedef struct fdl_code {
    _Alignas(8) uint8_t bits; /* of the code and its coefficient; 0 if not in the lookup table */
    uint8_t shift;            /* 64 - bits */
    uint8_t skip, advance;    /* new coefficient index = (old index | skip) + advance */
    uint16_t bias;            /* added to the value of those bits to give the coefficient */
    bool bad;
} fdl_code;

typedef struct fdl_codes {
    fdl_code all[4 << FDL_CODE_BITS]; /* a lookup table for each of the frame's Huffman tables */
    const fdl_jpeg_frame *frame;
} fdl_codes;

static inline bool fdl_symbol_is_valid(bool dc, int symbol)
{
    return (symbol & 15) <= (dc ? FDL_MAX_DC_BITS : FDL_MAX_AC_BITS);
}

static inline bool fdl_symbol_ends_block(bool dc, int symbol)
{
    return !dc && (symbol & 15) == 0 && symbol != FDL_SIXTEEN_ZEROS;
}

/* The order in which a block's rows, and likewise its columns, are stored: 0 4 2 6 1 3 5 7. The
 * inverse DCT multiplies them in those pairs, and so needs no shuffles to bring them together. */
static inline int fdl_line_rank(int line)
{
    static const uint8_t ranks[] = {0, 4, 2, 5, 1, 6, 3, 7};
    return ranks[line];
}

/* Where a pair of blocks keeps the first block's coefficient with these ranks. The second block's
 * is 8 further. */
static inline int fdl_coefficient_offset(int row, int column)
{
    return row / 2 * 32 + column / 4 * 16 + column % 4 * 2 + row % 2;
}

typedef struct fdl_symbol {
    uint8_t value, length; /* of its code; 0 if no code was found */
} fdl_symbol;

/* Tries the codes of these lengths against the highest bits of `bit_buffer`. */
static inline fdl_symbol fdl_huffman_search(const fdl_huffman *huffman, uint64_t bit_buffer,
                                            int shortest, int longest)
{
    for (int length = shortest; length <= longest; length++) {
        const int code = (int)(bit_buffer >> (64 - length));
        if (code < huffman->limits[length])
            return (fdl_symbol){huffman->symbols[code + huffman->offsets[length]], (uint8_t)length};
    }
    return (fdl_symbol){0};
}

/* `frame` must outlive `codes`. */
void fdl_codes_make(fdl_codes *codes, const fdl_jpeg_frame *frame);

/* The slow path, for a code that is not in the lookup table. An invalid code consumes one bit and
 * one coefficient, so that decoding always ends. */
fdl_code fdl_codes_search(const fdl_codes *codes, int table, uint64_t bit_buffer);

/* Returns at least the next 57 bits, aligned to the most significant bit. */
static inline uint64_t fdl_bits_at(const uint8_t *stream, size_t position)
{
    uint64_t bytes = 0;
    memcpy(&bytes, stream + position / 8, sizeof bytes);
    return __builtin_bswap64(bytes) << position % 8;
}

static inline int16_t fdl_code_value(const fdl_code *code, uint64_t bit_buffer)
{
    return (int16_t)((bit_buffer >> code->shift) + code->bias);
}

/* Copies bytes up to the first marker, and drops the zero that is stuffed after each 0xff. Advances
 * `*from` past the bytes consumed, and returns the end of the copy. `to` may equal `*from`. */
uint8_t *fdl_unstuff(const uint8_t **from, const uint8_t *end, uint8_t *to);

#endif
