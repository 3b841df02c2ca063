#include "formats/text/utf8.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/base.h"
#include "core/versions.h"
#include "formats/text/bytes.h"

enum {
    BEHIND = 3, /* a byte can belong to a character that starts this far before it */
    STEP = 64,
};

static inline fdl_bytes starts_at_least(fdl_bytes bytes, int first)
{
    return (bytes < 0) & (bytes >= (int8_t)first);
}

/* Marks those of 16 bytes that UTF-8 does not allow after the three bytes before them. */
static inline fdl_bytes find_wrong_bytes(const char *at)
{
    const fdl_bytes bytes = fdl_bytes_at(at), previous = fdl_bytes_at(at - 1);
    const fdl_bytes must_continue = starts_at_least(previous, 0xc0) |
                                    starts_at_least(fdl_bytes_at(at - 2), 0xe0) |
                                    starts_at_least(fdl_bytes_at(at - 3), 0xf0);
    const fdl_bytes continues = bytes < (int8_t)0xc0;
    const fdl_bytes below_90 = bytes < (int8_t)0x90, below_a0 = bytes < (int8_t)0xa0;
    const fdl_bytes overlong = ((bytes | 1) == (int8_t)0xc1) |
                               ((previous == (int8_t)0xe0) & below_a0) |
                               ((previous == (int8_t)0xf0) & below_90);
    const fdl_bytes surrogate = (previous == (int8_t)0xed) & ~below_a0;
    const fdl_bytes too_large =
        starts_at_least(bytes, 0xf5) | ((previous == (int8_t)0xf4) & ~below_90);
    return (must_continue ^ continues) | overlong | surrogate | too_large;
}

static inline bool is_utf8_step(const char *at)
{
    fdl_bytes all = fdl_bytes_at(at - BEHIND), wrong = {0};
    for (int i = 0; i < STEP; i += 16)
        all |= fdl_bytes_at(at + i);
    for (int i = 0; fdl_bytes_mask(all) && i < STEP; i += 16)
        wrong |= find_wrong_bytes(at + i);
    return fdl_bytes_mask(wrong) == 0;
}

/* Checks the steps that start from `at` on and before `end`. */
static bool check_steps_c(const char *at, const char *end)
{
    bool valid = true;
    for (; valid && at < end; at += STEP)
        valid = is_utf8_step(at);
    return valid;
}

#ifdef __x86_64__
/* What can be wrong with two neighbouring bytes. */
enum {
    CUT_SHORT = 1,
    STRAY = 2,       /* a continuation after ASCII */
    OVERLONG_2 = 4,  /* C0 or C1 */
    OVERLONG_3 = 8,  /* E0, then less than A0 */
    SURROGATE = 16,  /* ED, then A0 or more */
    WRONG_LOW = 32,  /* F0, or F5 or more, then less than 90 */
    TOO_LARGE = 64,  /* F4 or more, then 90 or more */
    CONTINUES = 128, /* two continuations, which is right only in a longer character */
    ANY_FIRST = CUT_SHORT | STRAY | CONTINUES,
    ABOVE_F4 = ANY_FIRST | WRONG_LOW | TOO_LARGE,
    ANY_SECOND = STRAY | OVERLONG_2 | CONTINUES,
};

/* clang-format off */
static const uint8_t by_first_high[16] = {
    STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY,
    CONTINUES, CONTINUES, CONTINUES, CONTINUES,
    CUT_SHORT | OVERLONG_2, CUT_SHORT,
    CUT_SHORT | OVERLONG_3 | SURROGATE, CUT_SHORT | WRONG_LOW | TOO_LARGE,
};
static const uint8_t by_first_low[16] = {
    ANY_FIRST | OVERLONG_2 | OVERLONG_3 | WRONG_LOW, ANY_FIRST | OVERLONG_2, ANY_FIRST, ANY_FIRST,
    ANY_FIRST | TOO_LARGE, ABOVE_F4, ABOVE_F4, ABOVE_F4,
    ABOVE_F4, ABOVE_F4, ABOVE_F4, ABOVE_F4,
    ABOVE_F4, ABOVE_F4 | SURROGATE, ABOVE_F4, ABOVE_F4,
};
static const uint8_t by_second_high[16] = {
    CUT_SHORT, CUT_SHORT, CUT_SHORT, CUT_SHORT, CUT_SHORT, CUT_SHORT, CUT_SHORT, CUT_SHORT,
    ANY_SECOND | OVERLONG_3 | WRONG_LOW, ANY_SECOND | OVERLONG_3 | TOO_LARGE,
    ANY_SECOND | SURROGATE | TOO_LARGE, ANY_SECOND | SURROGATE | TOO_LARGE,
    CUT_SHORT, CUT_SHORT, CUT_SHORT, CUT_SHORT,
};
/* clang-format on */

/* The method of Keiser and Lemire. Three of the four halves of two neighbouring bytes each look up
 * the mistakes that they could be part of. A mistake that all three name is real. */
#define LOAD(bits, at) _mm##bits##_loadu_si##bits((const void *)(at))
#define EACH_BYTE(bits, value) _mm##bits##_set1_epi8((char)(value))
#define LOOK_UP(bits, spread, table, bytes, shift)                           \
    _mm##bits##_shuffle_epi8(spread(_mm_loadu_si128((const void *)(table))), \
                             _mm##bits##_srli_epi16(bytes, shift) & EACH_BYTE(bits, 15))
#define DEFINE_CHECK_STEPS(name, target, bits, spread)                                         \
    target static bool name(const char *at, const char *end)                                   \
    {                                                                                          \
        __m##bits##i wrong = {0};                                                              \
        for (; at < end; at += sizeof wrong) {                                                 \
            const __m##bits##i mistakes =                                                      \
                LOOK_UP(bits, spread, by_first_high, LOAD(bits, at - 1), 4) &                  \
                LOOK_UP(bits, spread, by_first_low, LOAD(bits, at - 1), 0) &                   \
                LOOK_UP(bits, spread, by_second_high, LOAD(bits, at), 4);                      \
            const __m##bits##i in_long_character =                                             \
                _mm##bits##_subs_epu8(LOAD(bits, at - 2), EACH_BYTE(bits, 0xe0 - CONTINUES)) | \
                _mm##bits##_subs_epu8(LOAD(bits, at - 3), EACH_BYTE(bits, 0xf0 - CONTINUES));  \
            wrong |= mistakes ^ (in_long_character & EACH_BYTE(bits, CONTINUES));              \
        }                                                                                      \
        long long any = 0;                                                                     \
        for (size_t i = 0; i < sizeof wrong / sizeof any; i++)                                 \
            any |= wrong[i];                                                                   \
        return any == 0;                                                                       \
    }

DEFINE_CHECK_STEPS(check_steps_avx2, FDL_AVX2, 256, _mm256_broadcastsi128_si256)
DEFINE_CHECK_STEPS(check_steps_avx512, FDL_AVX512, 512, _mm512_broadcast_i32x4)
#endif

static bool check_steps(const char *at, size_t size, fdl_isa isa)
{
#ifdef __x86_64__
    if (isa >= FDL_ISA_AVX2)
        return (isa == FDL_ISA_AVX2 ? check_steps_avx2 : check_steps_avx512)(at, at + size);
#endif
    return check_steps_c(at, at + size);
}

/* Checks the first or the last step in a copy, where zero bytes surround the text. */
static bool check_edge(fdl_string text, size_t from, fdl_isa isa)
{
    char copy[BEHIND + STEP] = {0};
    const size_t behind = FDL_MIN(from, BEHIND);
    memcpy(copy + BEHIND - behind, text.data + from - behind,
           behind + FDL_MIN(text.size - from, STEP));
    return check_steps(copy + BEHIND, STEP, isa);
}

bool fdl_is_utf8(fdl_string text, fdl_isa isa)
{
    const size_t last = text.size / STEP * STEP;
    return check_edge(text, 0, isa) &&
           (last == 0 ||
            (check_steps(text.data + STEP, last - STEP, isa) && check_edge(text, last, isa)));
}
