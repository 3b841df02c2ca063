/* Compares 64 bytes of text at once. The result is a mask, whose bit i stands for byte i.
 *
 * The code uses 16-byte vectors, which every 64-bit CPU has, so nothing is chosen at run time. */
#ifndef FDL_FORMATS_JSON_BLOCK_H
#define FDL_FORMATS_JSON_BLOCK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define FDL_BLOCK_SIZE 64

typedef unsigned char fdl_vector __attribute__((vector_size(16)));
typedef signed char fdl_matches __attribute__((vector_size(16))); /* what a comparison gives */

static inline fdl_vector fdl_vector_load(const char *at)
{
    fdl_vector vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

static inline uint64_t fdl_vector_mask(fdl_matches matches)
{
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)matches);
#else
    /* The multiplication gathers the top bits of eight bytes in the highest byte. */
    const uint64_t tops = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    uint64_t halves[2];
    memcpy(halves, &matches, sizeof halves);
    return (halves[0] & tops) * gather >> 56 | (halves[1] & tops) * gather >> 56 << 8;
#endif
}

/* The mask of the bytes at `at` for which `test`, an expression in the vector `byte`, is true. */
#define FDL_BLOCK_MASK(at, test)                                \
    __extension__({                                             \
        uint64_t mask_ = 0;                                     \
        for (size_t i_ = 0; i_ < FDL_BLOCK_SIZE; i_ += 16) {    \
            const fdl_vector byte = fdl_vector_load((at) + i_); \
            mask_ |= fdl_vector_mask(test) << i_;               \
        }                                                       \
        mask_;                                                  \
    })

/* The mask of the bytes of the block at `at` that lie at or after `end`. */
static inline uint64_t fdl_block_past_end(const char *at, const char *end)
{
    return end - at >= FDL_BLOCK_SIZE ? 0 : ~UINT64_C(0) << (end - at);
}

/* The mask of all bytes before the first one in `mask`, or of all bytes if it is empty. */
static inline uint64_t fdl_block_before_first(uint64_t mask)
{
    return ~mask & (mask - 1);
}

#endif
