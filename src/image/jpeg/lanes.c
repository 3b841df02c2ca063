#include "image/jpeg/lanes.h"

#include <stdbool.h>
#include <string.h>

#include "core/half.h"
#include "image/jpeg/codes.h"

/* Takes a stream's next 16 bits, inverted. Gives the exponent and the first three fraction bits of
 * that number as a float, which is how a lane finds its entry. */
static uint32_t rank_of(uint32_t inverted)
{
    return fdl_float_bits((float)inverted * 0x1p16F) >> 20;
}

/* Each code covers a range of inverted values. It gets that range's entries if it shares none. */
static void make_table(const fdl_huffman *huffman, bool dc, uint8_t *bits, uint8_t *symbols)
{
    memset(bits, FDL_LANE_UNKNOWN, FDL_LANE_ENTRIES);
    memset(symbols, 0, FDL_LANE_ENTRIES);
    for (int length = 1, code = 0; length < FDL_MAX_CODE; length++, code *= 2) {
        for (; code < huffman->limits[length]; code++) {
            const uint32_t inverted = (1U << length) - 1 - (uint32_t)code;
            const int unused = FDL_MAX_CODE - length;
            const int symbol = huffman->symbols[code + huffman->offsets[length]];
            if (inverted >= 16 || !fdl_symbol_is_valid(dc, symbol))
                continue;
            const uint32_t end = rank_of((inverted + 1) << unused);
            for (uint32_t rank = rank_of(inverted << unused); rank < end; rank++) {
                bits[rank % FDL_LANE_ENTRIES] = (uint8_t)(length + (symbol & 15));
                symbols[rank % FDL_LANE_ENTRIES] =
                    (uint8_t)(fdl_symbol_ends_block(dc, symbol) ? FDL_LANE_END_OF_BLOCK : symbol);
            }
        }
    }
}

void fdl_lane_codes_make(fdl_lane_codes *codes, const fdl_jpeg_frame *frame)
{
    for (int i = 0; i < 4; i++)
        make_table(&frame->tables[i], i < 2, codes->bits[i], codes->symbols[i]);
}
