/* The resize kernels in AVX2. A vector holds 16 fine values: a strip's column, or part of a row.
 * The last block of a row overlaps the one before it, so nothing past the row is touched. */
#include "core/base.h"
#include "image/kernel_versions.h"
#include "image/x86/avx2.h"

enum {
    LANES = 16,
    MAX_VECTORS = 4, /* that are filtered side by side */
};

/* Transposes the 8 x 8 values in the low lanes, and likewise those in the high lanes. */
FDL_AVX2_INLINE void transpose(__m256i block[8])
{
    __m256i pairs[8], quads[8];
    for (size_t i = 0; i < 4; i++) {
        pairs[i] = _mm256_unpacklo_epi16(block[2 * i], block[2 * i + 1]);
        pairs[i + 4] = _mm256_unpackhi_epi16(block[2 * i], block[2 * i + 1]);
    }
    for (size_t i = 0; i < 4; i++) {
        quads[i] = _mm256_unpacklo_epi32(pairs[2 * i], pairs[2 * i + 1]);
        quads[i + 4] = _mm256_unpackhi_epi32(pairs[2 * i], pairs[2 * i + 1]);
    }
    static const size_t first_of_two[] = {0, 4, 2, 6};
    for (size_t i = 0; i < 4; i++) {
        block[first_of_two[i]] = _mm256_unpacklo_epi64(quads[2 * i], quads[2 * i + 1]);
        block[first_of_two[i] + 1] = _mm256_unpackhi_epi64(quads[2 * i], quads[2 * i + 1]);
    }
}

/* Repeating a byte multiplies it by 257. */
FDL_AVX2_INLINE __m256i fine_from_low_bytes(__m256i pairs, char offset)
{
    const __m128i repeat = _mm_setr_epi8(0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14);
    const __m256i order = _mm256_broadcastsi128_si256(_mm_add_epi8(repeat, _mm_set1_epi8(offset)));
    return _mm256_mulhi_epu16(_mm256_shuffle_epi8(pairs, order), _mm256_set1_epi16(INT16_MIN));
}

FDL_AVX2 void fdl_rows_to_columns_avx2(const uint8_t *const *rows, size_t length,
                                       fdl_strip_column *columns)
{
    if (length < LANES) {
        fdl_rows_to_columns_c(rows, length, columns);
        return;
    }
    for (size_t next = 0; next < length; next += LANES) {
        const size_t x = FDL_MIN(next, length - LANES);
        __m256i block[8];
        for (size_t i = 0; i < 8; i++)
            block[i] = fdl_load_lanes(rows[i] + x, rows[i + 8] + x);
        transpose(block); /* of pairs of bytes, so each vector holds two columns */
        __m256i *to = (__m256i *)&columns[x];
        for (size_t i = 0; i < 8; i++) {
            to[2 * i] = fine_from_low_bytes(block[i], 0);
            to[2 * i + 1] = fine_from_low_bytes(block[i], 1);
        }
    }
}

FDL_AVX2 void fdl_columns_to_rows_avx2(const fdl_strip_column *columns, size_t length,
                                       int16_t *rows, size_t stride)
{
    for (size_t top = 0; top < FDL_STRIP_ROWS; top += 8) {
        for (size_t x = 0; x < length; x += LANES) {
            __m256i block[8];
            for (size_t i = 0; i < 8; i++)
                block[i] = fdl_load_lanes(&columns[x + i].fine[top], &columns[x + i + 8].fine[top]);
            transpose(block);
            for (size_t i = 0; i < 8; i++)
                _mm256_storeu_si256((__m256i *)&rows[(top + i) * stride + x], block[i]);
        }
    }
}

/* Sums of products. With no shift they fit the 16-bit lanes of `all`. With one, `all` has the total
 * of each two neighbours in 32 bits, and `odd` the second one's share of it. */
typedef struct sums {
    __m256i all, odd;
} sums;

FDL_AVX2_INLINE void add_products(sums *sum, const void *values, __m256i weight, bool shifted)
{
    const __m256i products = _mm256_mulhrs_epi16(_mm256_loadu_si256(values), weight);
    if (shifted) {
        sum->all = _mm256_add_epi32(sum->all, _mm256_madd_epi16(products, _mm256_set1_epi16(1)));
        sum->odd = _mm256_add_epi32(sum->odd, _mm256_srai_epi32(products, 16));
    } else {
        sum->all = _mm256_add_epi16(sum->all, products);
    }
}

FDL_AVX2_INLINE __m256i rounded_shift(sums sum, int shift, bool shifted)
{
    if (!shifted)
        return sum.all;
    const __m256i half = _mm256_set1_epi32(1 << shift >> 1);
    const __m256i even = _mm256_add_epi32(_mm256_sub_epi32(sum.all, sum.odd), half);
    const __m256i odd = _mm256_add_epi32(sum.odd, half);
    return _mm256_blend_epi16(_mm256_srli_epi32(even, shift), _mm256_slli_epi32(odd, 16 - shift),
                              0xaa);
}

/* `channels` is a multiple of `vectors`. */
FDL_AVX2_INLINE void filter_columns(fdl_taps taps, bool shifted, ptrdiff_t channels, int vectors,
                                    const fdl_strip_column *from, fdl_strip_column *to)
{
    for (int output = 0; output < taps.outputs; output++) {
        const int32_t *weights = fdl_taps_weights(&taps, output);
        for (ptrdiff_t channel = 0; channel < channels; channel += vectors) {
            const fdl_strip_column *input = from + taps.starts[output] * channels + channel;
            sums sum[MAX_VECTORS] = {0};
            for (int tap = 0; tap < taps.count; tap++, input += channels)
                for (int i = 0; i < vectors; i++)
                    add_products(&sum[i], &input[i], _mm256_set1_epi16((int16_t)weights[tap]),
                                 shifted);
            for (int i = 0; i < vectors; i++) {
                const __m256i half = rounded_shift(sum[i], taps.shift, shifted);
                *(__m256i *)to++ =
                    _mm256_max_epi16(_mm256_adds_epi16(half, half), _mm256_setzero_si256());
            }
        }
    }
}

static inline fdl_taps with_count(const fdl_taps *taps, int count)
{
    fdl_taps copy = *taps;
    copy.count = count;
    return copy;
}

/* The short windows of modest scales are the common ones, and gain most from unrolling. */
FDL_AVX2_INLINE void filter_columns_by_count(const fdl_taps *taps, int channels, int vectors,
                                             const fdl_strip_column *from, fdl_strip_column *to)
{
    if (taps->shift > 0)
        filter_columns(*taps, true, channels, vectors, from, to);
    else if (taps->count == 2)
        filter_columns(with_count(taps, 2), false, channels, vectors, from, to);
    else if (taps->count == 3)
        filter_columns(with_count(taps, 3), false, channels, vectors, from, to);
    else if (taps->count == 4)
        filter_columns(with_count(taps, 4), false, channels, vectors, from, to);
    else
        filter_columns(*taps, false, channels, vectors, from, to);
}

FDL_AVX2 void fdl_filter_columns_avx2(const fdl_taps *taps, int channels,
                                      const fdl_strip_column *from, fdl_strip_column *to)
{
    if (channels == 3)
        filter_columns_by_count(taps, 3, 3, from, to);
    else
        filter_columns_by_count(taps, channels, 1, from, to);
}

FDL_AVX2_INLINE __m256i bytes_from_sums(const sums sum[2], int shift, bool shifted)
{
    const __m256i scale = _mm256_set1_epi16(2 * 255);
    const __m256i first = _mm256_mulhrs_epi16(rounded_shift(sum[0], shift, shifted), scale);
    const __m256i second = _mm256_mulhrs_epi16(rounded_shift(sum[1], shift, shifted), scale);
    return _mm256_permute4x64_epi64(_mm256_packus_epi16(first, second), _MM_SHUFFLE(3, 1, 2, 0));
}

/* `vectors` is even, and `length` covers them. */
FDL_AVX2_INLINE void filter_rows(fdl_taps taps, bool shifted, size_t vectors, int output,
                                 const int16_t *const *restrict rows, size_t length,
                                 uint8_t *restrict to)
{
    const int32_t *restrict weights = fdl_taps_weights(&taps, output);
    for (size_t next = 0; next < length; next += vectors * LANES) {
        const size_t x = FDL_MIN(next, length - vectors * LANES);
        sums sum[MAX_VECTORS] = {0};
        for (int tap = 0; tap < taps.count; tap++)
            for (size_t i = 0; i < vectors; i++)
                add_products(&sum[i], rows[tap] + x + i * LANES,
                             _mm256_set1_epi16((int16_t)weights[tap]), shifted);
        for (size_t i = 0; i < vectors; i += 2)
            _mm256_storeu_si256((__m256i *)(to + x + i * LANES),
                                bytes_from_sums(&sum[i], taps.shift, shifted));
    }
}

FDL_AVX2 void fdl_filter_rows_avx2(const fdl_taps *taps, int output, const int16_t *const *rows,
                                   size_t length, uint8_t *to)
{
    if (length < (size_t)MAX_VECTORS * LANES)
        fdl_filter_rows_c(taps, output, rows, length, to);
    else if (taps->shift > 0)
        filter_rows(*taps, true, MAX_VECTORS, output, rows, length, to);
    else if (taps->count == 2)
        filter_rows(with_count(taps, 2), false, MAX_VECTORS, output, rows, length, to);
    else if (taps->count == 3)
        filter_rows(with_count(taps, 3), false, MAX_VECTORS, output, rows, length, to);
    else if (taps->count == 4)
        filter_rows(with_count(taps, 4), false, MAX_VECTORS, output, rows, length, to);
    else
        filter_rows(*taps, false, MAX_VECTORS, output, rows, length, to);
}
