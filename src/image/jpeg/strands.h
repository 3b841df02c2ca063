/* Huffman decoding of several segments at once.
 *
 * Each symbol must wait for the one before it, so one stream leaves most of a core idle. A strand
 * is one stream's state, in two registers, and strands take turns. A step has no branch on its
 * data: a block's end only moves the count of coefficients, and that count finds the next table and
 * the next place. The loop is compiled for each instruction set, since it lives on variable shifts.
 */
#ifndef FDL_IMAGE_JPEG_STRANDS_H
#define FDL_IMAGE_JPEG_STRANDS_H

#include "image/jpeg/codes.h"

enum {
    FDL_STRANDS = 4,
    FDL_STRAND_BLOCKS = 48, /* that it decodes at a time: an even number of any MCUs */
    FDL_WINDOW_SYMBOLS = 56 / FDL_MAX_QUICK_BITS,
    FDL_STRAND_START = 63,                            /* the count before the first coefficient */
    FDL_STRAND_COUNTS = 64 * (FDL_STRAND_BLOCKS + 2), /* a bad run can overshoot the last block */
};

typedef struct fdl_strands {
    _Alignas(64) int16_t coefficients[FDL_STRANDS][64 * FDL_STRAND_BLOCKS];
    /* By count: where that coefficient goes, and where the codes for the next one begin. */
    uint16_t places[FDL_STRAND_COUNTS], tables[FDL_STRAND_COUNTS];
    fdl_codes codes;
    uint64_t windows[FDL_STRANDS];
    size_t bytes[FDL_STRANDS], counts[FDL_STRANDS], ends[FDL_STRANDS];
    bool bad;
    uint8_t stream[]; /* of all strands, each readable for its blocks whatever they hold */
} fdl_strands;

#define FDL_STRAND_INLINE __attribute__((always_inline)) static inline

FDL_STRAND_INLINE void fdl_strand_take(fdl_strands *restrict all, int strand, const fdl_code *code,
                                       uint64_t *window, size_t *count)
{
    const unsigned bits = code->bits;
    const int16_t value = fdl_code_value(code, *window);
    *count = (*count | code->skip) + code->advance;
    all->coefficients[strand][all->places[*count]] = value;
    *window <<= bits;
}

/* False at the strand's end, or at a code that is not in the table. */
FDL_STRAND_INLINE bool fdl_strand_step(fdl_strands *restrict all, int strand, uint64_t *window,
                                       size_t *count)
{
    const fdl_code *code = &all->codes.all[all->tables[*count] + (*window >> (64 - FDL_CODE_BITS))];
    if (__builtin_expect(code->bits == 0, 0))
        return false;
    fdl_strand_take(all, strand, code, window, count);
    return __builtin_expect(*count < all->ends[strand], 1);
}

/* A window has at least 56 bits and then a 1, whose place tells how many bits have been taken since
 * its byte. */
FDL_STRAND_INLINE uint64_t fdl_strand_refill(fdl_strands *restrict all, int strand, uint64_t window)
{
    const size_t taken = (size_t)__builtin_ctzll(window);
    all->bytes[strand] += taken / 8;
    return (fdl_bits_at(all->stream + all->bytes[strand], 0) | 1) << taken % 8;
}

/* Returns the strand that stopped. There is no call in here, so that all stays in registers. */
FDL_STRAND_INLINE int fdl_strands_take_turns(fdl_strands *restrict all, int first, int width)
{
    uint64_t windows[FDL_STRANDS];
    size_t counts[FDL_STRANDS];
#pragma GCC unroll 8
    for (int i = 0; i < width; i++) {
        windows[i] = all->windows[first + i];
        counts[i] = all->counts[first + i];
    }
    int stopped = -1;
    while (stopped < 0) {
#pragma GCC unroll 8
        for (int i = 0; i < width; i++)
            windows[i] = fdl_strand_refill(all, first + i, windows[i]);
#pragma GCC unroll 32
        for (int turn = 0; turn < FDL_WINDOW_SYMBOLS * width; turn++) {
            const int i = turn % width;
            if (!fdl_strand_step(all, first + i, &windows[i], &counts[i])) {
                stopped = first + i;
                break;
            }
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < width; i++) {
        all->windows[first + i] = windows[i];
        all->counts[first + i] = counts[i];
    }
    return stopped;
}

static inline size_t fdl_strand_position(const fdl_strands *all, int strand)
{
    return 8 * all->bytes[strand] + (size_t)__builtin_ctzll(all->windows[strand]);
}

static inline void fdl_strand_move(fdl_strands *all, int strand, size_t position)
{
    all->bytes[strand] = position / 8;
    all->windows[strand] = 1U << position % 8;
}

/* Runs `width` strands from `first` until one of them ends, and returns which. */
FDL_STRAND_INLINE int fdl_strands_run(fdl_strands *restrict all, int first, int width)
{
    for (;;) {
        const int strand = fdl_strands_take_turns(all, first, width);
        uint64_t *window = &all->windows[strand];
        size_t *count = &all->counts[strand];
        if (*count < all->ends[strand]) {
            *window = fdl_strand_refill(all, strand, *window);
            const fdl_code code =
                fdl_codes_search(&all->codes, all->tables[*count] >> FDL_CODE_BITS, *window);
            all->bad |= code.bad;
            fdl_strand_take(all, strand, &code, window, count);
        }
        if (*count >= all->ends[strand])
            return strand;
    }
}

#endif
