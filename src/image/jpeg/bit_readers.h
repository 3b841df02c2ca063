/* Huffman decoding of several segments at once, with interleaved bit readers.
 *
 * Each symbol depends on the one before it, so decoding a single bit stream leaves most of a core
 * idle. Here several bit readers take turns, each on its own segment and with its state in two
 * registers.
 *
 * A step does not branch on the kind of symbol. The end of a block only advances the count of
 * coefficients, and that count selects the next lookup table and the next output position. The loop
 * is compiled for each instruction set, because its speed depends on variable shifts.
 *
 * With AVX-512 there can be many more readers, one in each lane of a vector. See lanes.h. */
#ifndef FDL_IMAGE_JPEG_BIT_READERS_H
#define FDL_IMAGE_JPEG_BIT_READERS_H

#include "image/jpeg/codes.h"
#include "image/jpeg/lanes.h"

enum {
    FDL_BIT_READERS = 4,
    /* Blocks that a reader decodes at a time; an even number of MCUs of any size. */
    FDL_BIT_READER_BLOCKS = 48,
    FDL_SYMBOLS_PER_REFILL = 56 / FDL_MAX_FAST_BITS,
    FDL_BIT_READER_START = 63, /* the count before the first coefficient */
    /* A bad run of zeros can overshoot the last block. */
    FDL_BIT_READER_COUNTS = 64 * (FDL_BIT_READER_BLOCKS + 2),
    /* A reader's coefficients are followed by a cache line that an idle lane writes to. It also
     * keeps the readers from competing for the same sets of the cache. */
    FDL_BIT_READER_IDLE = 64 * FDL_BIT_READER_BLOCKS,
    FDL_BIT_READER_VALUES = FDL_BIT_READER_IDLE + 32,
};

typedef struct fdl_bit_readers {
    /* Indexed by count: where that coefficient is stored, and the offset of the lookup table for
     * the next coefficient. */
    uint16_t positions[FDL_BIT_READER_COUNTS], tables[FDL_BIT_READER_COUNTS];
    fdl_codes codes;      /* has no lookup tables if the readers are lanes */
    fdl_lane_codes lanes; /* only if they are */
    /* Indexed by reader: its next bit in `stream`, its count, and the count at which it ends. */
    _Alignas(64) uint32_t bits[FDL_LANES], counts[FDL_LANES], ends[FDL_LANES];
    uint8_t *stream; /* every reader's bytes, padded so that bad data cannot read past the end */
    bool bad;
    _Alignas(64) int16_t coefficients[][FDL_BIT_READER_VALUES];
} fdl_bit_readers;

#define FDL_BIT_READER_INLINE __attribute__((always_inline)) static inline

FDL_BIT_READER_INLINE void fdl_bit_reader_consume(fdl_bit_readers *restrict all, int reader,
                                                  const fdl_code *code, uint64_t *bit_buffer,
                                                  size_t *count)
{
    const unsigned bits = code->bits;
    const int16_t value = fdl_code_value(code, *bit_buffer);
    *count = (*count | code->skip) + code->advance;
    all->coefficients[reader][all->positions[*count]] = value;
    *bit_buffer <<= bits;
}

/* Decodes one symbol. Returns false at the reader's end, or at a code that is not in the lookup
 * table. */
FDL_BIT_READER_INLINE bool fdl_bit_reader_step(fdl_bit_readers *restrict all, int reader,
                                               uint64_t *bit_buffer, size_t *count)
{
    const fdl_code *code =
        &all->codes.all[all->tables[*count] + (*bit_buffer >> (64 - FDL_CODE_BITS))];
    if (__builtin_expect(code->bits == 0, 0))
        return false;
    fdl_bit_reader_consume(all, reader, code, bit_buffer, count);
    return __builtin_expect((uint32_t)*count < all->ends[reader], 1);
}

/* A refilled bit buffer has at least 56 data bits and then a sentinel 1. The sentinel's position
 * tells how many bits have been consumed since `*bytes`. */
FDL_BIT_READER_INLINE uint64_t fdl_bit_reader_refill(const uint8_t *volatile *bytes,
                                                     uint64_t bit_buffer)
{
    const size_t taken = (size_t)__builtin_ctzll(bit_buffer);
    const uint8_t *next = *bytes + taken / 8;
    *bytes = next;
    return (fdl_bits_at(next, 0) | 1) << taken % 8;
}

/* Returns the reader that stopped. This loop makes no calls, so that all state stays in
 * registers. */
FDL_BIT_READER_INLINE int fdl_bit_readers_interleave(fdl_bit_readers *restrict all, int first,
                                                     int width)
{
    uint64_t bit_buffers[FDL_BIT_READERS];
    size_t counts[FDL_BIT_READERS];
    const uint8_t *volatile bytes[FDL_BIT_READERS]; /* so that they take no registers */
#pragma GCC unroll 8
    for (int i = 0; i < width; i++) {
        bytes[i] = all->stream + all->bits[first + i] / 8;
        bit_buffers[i] = 1U << all->bits[first + i] % 8;
        counts[i] = all->counts[first + i];
    }
    int stopped = -1;
    while (stopped < 0) {
#pragma GCC unroll 8
        for (int i = 0; i < width; i++)
            bit_buffers[i] = fdl_bit_reader_refill(&bytes[i], bit_buffers[i]);
#pragma GCC unroll 32
        for (int turn = 0; turn < FDL_SYMBOLS_PER_REFILL * width; turn++) {
            const int i = turn % width;
            if (!fdl_bit_reader_step(all, first + i, &bit_buffers[i], &counts[i])) {
                stopped = first + i;
                break;
            }
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < width; i++) {
        all->bits[first + i] =
            (uint32_t)(8 * (bytes[i] - all->stream) + __builtin_ctzll(bit_buffers[i]));
        all->counts[first + i] = (uint32_t)counts[i];
    }
    return stopped;
}

/* Decodes one symbol without the lookup tables. */
FDL_BIT_READER_INLINE void fdl_bit_reader_search(fdl_bit_readers *restrict all, int reader)
{
    uint64_t bit_buffer = fdl_bits_at(all->stream, all->bits[reader]);
    size_t count = all->counts[reader];
    const fdl_code code =
        fdl_codes_search(&all->codes, all->tables[count] >> FDL_CODE_BITS, bit_buffer);
    fdl_bit_reader_consume(all, reader, &code, &bit_buffer, &count);
    all->bad |= code.bad;
    all->bits[reader] += code.bits;
    all->counts[reader] = (uint32_t)count;
}

/* Runs `width` readers, starting with `first`, until one of them ends. Returns that reader. */
FDL_BIT_READER_INLINE int fdl_bit_readers_run(fdl_bit_readers *restrict all, int first, int width)
{
    for (;;) {
        const int reader = fdl_bit_readers_interleave(all, first, width);
        if (all->counts[reader] < all->ends[reader])
            fdl_bit_reader_search(all, reader);
        if (all->counts[reader] >= all->ends[reader])
            return reader;
    }
}

#endif
