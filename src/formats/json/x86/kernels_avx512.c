#include <immintrin.h>

#include "core/versions.h"
#include "formats/json/kernels.h"

#define KERNEL FDL_AVX512 static
#define KERNEL_INLINE FDL_AVX512_INLINE
#define HAS_OWN_REWRITE_BLOCK

KERNEL_INLINE uint64_t find_byte(const char *at, char byte)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(at), _mm512_set1_epi8(byte));
}

KERNEL_INLINE uint64_t find_between(const char *at, char low, char high)
{
    return _mm512_cmple_epu8_mask(_mm512_sub_epi8(_mm512_loadu_si512(at), _mm512_set1_epi8(low)),
                                  _mm512_set1_epi8((char)(high - low)));
}

#include "formats/json/integer_loops.h"
#include "formats/json/string_loops.h"

const fdl_json_kernels fdl_json_kernels_avx512 = {check_string, unescape, minimise_escapes,
                                                  check_integer_list, read_integer_list};

/* Looks up each ASCII byte in the first 128 entries of a table. */
KERNEL_INLINE __m512i look_up(const void *table, __m512i bytes)
{
    return _mm512_permutex2var_epi8(_mm512_loadu_si512(table), bytes,
                                    _mm512_loadu_si512((const char *)table + 64));
}

KERNEL_INLINE __m512i keep_bits(__m512i bytes, int bits)
{
    return _mm512_and_si512(bytes, _mm512_set1_epi8((char)bits));
}

/* Gives the bytes in `where` their values from `from`, with `marks` added. */
KERNEL_INLINE __m512i place(__m512i bytes, uint64_t where, __m512i from, int marks)
{
    return _mm512_mask_add_epi8(bytes, where, from, _mm512_set1_epi8((char)marks));
}

/* Turns the \u escapes whose backslashes are in `starts` into UTF-8. Of an escape's four digits,
 * the first, third and fourth become the three bytes, and `*dropped` gains all that are not needed.
 * Returns the escapes that it cannot do: surrogates, and ASCII characters. */
KERNEL_INLINE uint64_t rewrite_unicode(__m512i *bytes, __m512i written, uint64_t starts,
                                       uint64_t *dropped)
{
    const __m512i digits = keep_bits(look_up(hex_digits, written), 15);
    const __m512i before =
        _mm512_alignr_epi8(digits, _mm512_alignr_epi64(digits, digits, 6), 15); /* by one byte */
    const __m512i pairs = _mm512_or_si512(_mm512_slli_epi16(before, 4), digits);
    const uint64_t nonzero = _mm512_test_epi8_mask(digits, digits),
                   from_8 = _mm512_test_epi8_mask(digits, _mm512_set1_epi8(8)),
                   is_d = _mm512_cmpeq_epi8_mask(digits, _mm512_set1_epi8(0xd));
    const uint64_t three = starts & (nonzero >> 2 | from_8 >> 3), two = starts & ~three;
    const __m512i middle = keep_bits(_mm512_srli_epi16(pairs, 2), 63);
    *bytes = place(*bytes, three << 2, digits, 0xe0);
    *bytes = place(*bytes, three << 4, middle, 0x80);
    *bytes = place(*bytes, two << 4, middle, 0xc0);
    *bytes = place(*bytes, starts << 5, keep_bits(pairs, 63), 0x80);
    *dropped |= starts | starts << 1 | two << 2 | starts << 3;
    return (three & is_d >> 2 & from_8 >> 3) | (two & ~(nonzero >> 3 | from_8 >> 4));
}

/* Replaces all escapes of the block where they stand, and then closes the gaps. */
KERNEL_INLINE uint64_t rewrite_block(const char *at, const char *end, char **to, bool as_json)
{
    const uint64_t past_end = fdl_json_past_end(at, end), last = UINT64_C(1) << 63;
    const uint64_t escaping = find_escaping(find_byte(at, '\\') & ~past_end);
    const uint64_t unicode = escaping & find_byte(at, 'u') >> 1;
    const uint64_t cut_off = (escaping & last) | (unicode & ~(UINT64_MAX >> 5));
    uint64_t stops = past_end | cut_off;
    uint64_t dropped = as_json ? escaping & find_byte(at, '/') >> 1 : escaping;
    const __m512i written = _mm512_loadu_si512(at);
    __m512i bytes = written;
    if (!as_json)
        bytes = _mm512_mask_mov_epi8(bytes, escaping << 1, look_up(unescaped, written));
    if (unicode)
        stops |= rewrite_unicode(&bytes, written, unicode, &dropped);
    const uint64_t kept = ~dropped & before_first(stops);
    _mm512_storeu_si512(*to, _mm512_maskz_compress_epi8(kept, bytes));
    *to += __builtin_popcountll(kept);
    return stops;
}
