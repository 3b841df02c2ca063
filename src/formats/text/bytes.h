/* Looks at text 16 bytes at a time. These are the compiler's portable vectors, which become SSE2 or
 * NEON, so there is no instruction set to choose at run time. */
#ifndef FDL_FORMATS_TEXT_BYTES_H
#define FDL_FORMATS_TEXT_BYTES_H

#include <feedline/tensor.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/arena.h"

/* Text is *padded* if this many bytes after its end may be read. Their values do not matter. */
#define FDL_TEXT_PADDING 64

/* For a function that runs for each cell, and whose constant arguments remove its branches. */
#define FDL_ALWAYS_INLINE __attribute__((always_inline)) static inline

/* The bytes are signed, so all that are not ASCII are negative. A comparison gives -1 in each byte
 * for which it holds, and 0 in the others. */
typedef int8_t fdl_bytes __attribute__((vector_size(16)));

static inline fdl_bytes fdl_bytes_at(const char *at)
{
    fdl_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Returns a bit for each negative byte. The first byte has the lowest bit. */
static inline uint64_t fdl_bytes_mask(fdl_bytes bytes)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)bytes);
#else
    const uint64_t signs = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    uint64_t words[2];
    memcpy(words, &bytes, sizeof words);
    return (words[0] & signs) * gather >> 56 | (words[1] & signs) * gather >> 56 << 8;
#endif
}

/* Returns a bit for each of the 64 bytes from `at` on that equals `byte`. */
static inline uint64_t fdl_bytes_find(const char *at, char byte)
{
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 16)
        mask |= fdl_bytes_mask(fdl_bytes_at(at + i) == (int8_t)byte) << i;
    return mask;
}

/* The lowest `count` bits, for a count below 64. */
static inline uint64_t fdl_low_bits(size_t count)
{
    return (UINT64_C(1) << count) - 1;
}

/* Returns a copy that is padded with zero bytes, or NULL when out of memory. */
static inline char *fdl_padded_copy(fdl_arena *arena, fdl_string text)
{
    char *copy = fdl_arena_alloc(arena, text.size + FDL_TEXT_PADDING);
    if (copy)
        memset(mempcpy(copy, text.data, text.size), 0, FDL_TEXT_PADDING);
    return copy;
}

#endif
