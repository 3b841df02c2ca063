/* Huffman decoding of several segments at once.
 *
 * Each symbol must wait for the one before it, so one stream leaves most of a core idle. A strand
 * is one stream's state, in two registers, and strands take turns. A step has no branch on its
 * data: a block's end only moves the count of coefficients, and that count finds the next table and
 * the next place. The loop is compiled for each instruction set, since it lives on variable shifts.
 */
#ifndef FDL_IMAGE_SEEK_STRANDS_H
#define FDL_IMAGE_SEEK_STRANDS_H

#include "image/seek/codes.h"

enum {
    FDL_STRANDS = 4,
    FDL_STRAND_BLOCKS = 48, /* that it decodes at a time: an even number of any MCUs */
    FDL_STRAND_START = 63,  /* the count before the first coefficient */
    FDL_STRAND_COUNTS = 64 * (FDL_STRAND_BLOCKS + 2), /* a bad run can overshoot the last block */
};

typedef struct fdl_strands {
    _Alignas(64) int16_t coefficients[FDL_STRANDS][64 * FDL_STRAND_BLOCKS];
    /* By count: where that coefficient goes, and where the codes for the next one begin. */
    uint16_t places[FDL_STRAND_COUNTS], tables[FDL_STRAND_COUNTS];
    fdl_codes codes;
    const uint8_t *stream; /* of all strands, each readable for its blocks whatever they hold */
    size_t positions[FDL_STRANDS]; /* in bits */
    size_t counts[FDL_STRANDS], ends[FDL_STRANDS];
    fdl_code searched;
    bool bad;
} fdl_strands;

/* Returns whether the strand has come to its end. */
__attribute__((always_inline)) static inline bool fdl_strand_step(fdl_strands *restrict all,
                                                                  int strand, uint64_t *window,
                                                                  size_t *position, size_t *count)
{
    const fdl_code *code = &all->codes.all[all->tables[*count] + (*window >> (64 - FDL_CODE_BITS))];
    size_t bits = code->bits;
    if (__builtin_expect(bits == 0, 0)) {
        all->searched =
            fdl_codes_search(&all->codes, all->tables[*count] >> FDL_CODE_BITS, *window);
        all->bad |= all->searched.bad;
        code = &all->searched;
        bits = code->bits;
    }
    *position += bits;
    *count = (*count | code->skip) + code->advance;
    all->coefficients[strand][all->places[*count]] = fdl_code_value(code, *window);
    *window <<= bits;
    return __builtin_expect(*count >= all->ends[strand], 0);
}

/* Runs `width` strands from `first` until one of them ends, and returns which. */
__attribute__((always_inline)) static inline int fdl_strands_run(fdl_strands *restrict all,
                                                                 int first, int width)
{
    size_t positions[FDL_STRANDS], counts[FDL_STRANDS];
    for (int i = 0; i < width; i++) {
        positions[i] = all->positions[first + i];
        counts[i] = all->counts[first + i];
    }
    int ended = -1;
    while (ended < 0) {
#pragma GCC unroll 8
        for (int i = 0; i < width; i++) {
            uint64_t window = fdl_window_at(all->stream, positions[i]); /* holds two symbols */
            if (fdl_strand_step(all, first + i, &window, &positions[i], &counts[i]) ||
                fdl_strand_step(all, first + i, &window, &positions[i],
                                &counts[i])) { /* NOLINT(misc-redundant-expression) */
                ended = first + i;
                break;
            }
        }
    }
    for (int i = 0; i < width; i++) {
        all->positions[first + i] = positions[i];
        all->counts[first + i] = counts[i];
    }
    return ended;
}

#endif
