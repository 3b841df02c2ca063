#include "image/jpeg/skips.h"

#include <stdbool.h>
#include <string.h>

#include "core/base.h"

enum {
    MAX_SIZE = 8, /* of a coefficient in the table, in bits; this keeps a weight within 16 bits */
};

static const fdl_skip unknown = {.advance = FDL_SKIP_UNKNOWN};

static fdl_skip skip_of(int symbol, int length)
{
    const int size = symbol & 15;
    if (size > MAX_SIZE)
        return unknown;
    if (size == 0 && symbol != FDL_SIXTEEN_ZEROS)
        return (fdl_skip){(uint8_t)length, FDL_SKIP_ENDS};
    return (fdl_skip){(uint8_t)(length + size), (uint8_t)((symbol >> 4) + 1),
                      (uint16_t)((1 << 2 * size) / FDL_SKIP_WEIGHT_UNIT)};
}

static uint32_t as_word(fdl_skip skip)
{
    uint32_t word = 0;
    memcpy(&word, &skip, sizeof word);
    return word;
}

/* Puts `first` before each of the skips in `rest`, unless the two would cover a whole block. No
 * field overflows, so all three are added at once, and the loop can use vectors. */
static void prepend(fdl_skip first, const fdl_skip *rest, int count, fdl_skip *restrict to)
{
    const uint32_t head = as_word(first), too_long = as_word(unknown);
    for (int i = 0; i < count; i++) {
        const uint32_t sum = head + as_word(rest[i]), word = sum & too_long ? head : sum;
        memcpy(&to[i], &word, sizeof word);
    }
}

static void fill(fdl_skip *to, int count, fdl_skip skip)
{
    const uint32_t word = as_word(skip);
    for (int i = 0; i < count; i++)
        memcpy(&to[i], &word, sizeof word);
}

/* Canonical Huffman codes increase with their length, so they fill the table in order. */
static void make_table(fdl_skips *skips, const fdl_huffman *huffman, int bits)
{
    fdl_skip *to = skips->all + (1 << bits), *end = to + (1 << bits);
    for (int length = 1, code = 0; length <= bits; length++, code *= 2) {
        for (; code < huffman->limits[length]; code++) {
            const fdl_skip first =
                skip_of(huffman->symbols[code + huffman->offsets[length]], length);
            const int count = 1 << (bits - length);
            const bool continues = first.advance < FDL_SKIP_UNKNOWN && first.bits < bits;
            const int rest = continues ? 1 << (bits - first.bits) : 0;
            for (int i = 0; continues && i < count; i += rest)
                prepend(first, skips->all + rest, rest, to + i);
            if (!continues)
                fill(to, count, first);
            to += count;
        }
    }
    fill(to, (int)(end - to), unknown);
}

const fdl_skip *fdl_skips_make(fdl_skips *skips, const fdl_huffman *huffman)
{
    for (int bits = 1; bits <= FDL_SKIP_BITS; bits++)
        make_table(skips, huffman, bits);
    return skips->all + (1 << FDL_SKIP_BITS);
}
