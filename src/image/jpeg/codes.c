#include "image/jpeg/codes.h"

static const fdl_code bad_code = {1, 63, .advance = 1, .bad = true};

static inline fdl_code make_code(bool dc, int symbol, int code, int length, bool positive)
{
    const int size = symbol & 15, bits = length + size;
    if (!fdl_symbol_is_valid(dc, symbol))
        return bad_code;
    const bool ends_block = fdl_symbol_ends_block(dc, symbol);
    return (fdl_code){
        .bits = (uint8_t)bits,
        .shift = (uint8_t)(64 - bits),
        .skip = ends_block ? 63 : 0,
        .advance = (uint8_t)(ends_block ? 0 : (symbol >> 4) + 1),
        .bias = (uint16_t)(-(code << size) - (positive ? 0 : (1 << size) - 1)),
    };
}

static fdl_code *fill(fdl_code *to, int count, fdl_code code)
{
    for (int i = 0; i < count; i++)
        to[i] = code;
    return to + count;
}

/* Canonical Huffman codes increase with their length, so they fill the lookup table in order. */
static void make_table(const fdl_huffman *huffman, bool dc, fdl_code *to)
{
    const fdl_code *end = to + (1 << FDL_CODE_BITS);
    for (int length = 1, code = 0; length < FDL_CODE_BITS; length++, code *= 2) {
        for (; code < huffman->limits[length]; code++) {
            const int symbol = huffman->symbols[code + huffman->offsets[length]];
            for (int positive = 0; positive < 2; positive++) {
                const fdl_code found = make_code(dc, symbol, code, length, positive);
                const bool is_fast = !found.bad && found.bits <= FDL_MAX_FAST_BITS;
                to = fill(to, 1 << (FDL_CODE_BITS - length - 1), is_fast ? found : (fdl_code){0});
            }
        }
    }
    memset(to, 0, (size_t)(end - to) * sizeof *to);
}

void fdl_codes_make(fdl_codes *codes, const fdl_jpeg_frame *frame)
{
    codes->frame = frame;
    for (size_t i = 0; i < 4; i++)
        make_table(&frame->tables[i], i < 2, codes->all + (i << FDL_CODE_BITS));
}

fdl_code fdl_codes_search(const fdl_codes *codes, int table, uint64_t bit_buffer)
{
    const fdl_huffman *huffman = &codes->frame->tables[table];
    const int shortest = FDL_CODE_BITS - 1;
    const bool is_long = (int)(bit_buffer >> (64 - shortest)) >= huffman->limits[shortest];
    const fdl_symbol found =
        fdl_huffman_search(huffman, bit_buffer, is_long ? FDL_CODE_BITS : 1, FDL_MAX_CODE);
    if (found.length == 0)
        return bad_code;
    return make_code(table < 2, found.value, (int)(bit_buffer >> (64 - found.length)), found.length,
                     bit_buffer >> (63 - found.length) & 1);
}

uint8_t *fdl_unstuff(const uint8_t **from, const uint8_t *end, uint8_t *to)
{
    for (const uint8_t *at = *from;; at += 2) {
        const uint8_t *found = at < end ? memchr(at, 0xff, (size_t)(end - at)) : NULL;
        *from = found ? found : end;
        if (at < end)
            to = (uint8_t *)memmove(to, at, (size_t)(*from - at)) + (*from - at);
        if (!found || (found + 1 < end && found[1] != 0))
            return to;
        *to++ = 0xff;
        at = found + 1 < end ? found : end - 2;
    }
}
