/* The resize kernels in AVX2. A vector holds 16 fine values: a strip's column, or part of a row.
 * The last block of a row overlaps the one before it, so nothing past the row is touched. */
#include "core/base.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx2.h"

enum {
    LANES = 16,
    MAX_VECTORS = 4, /* that are filtered side by side */
};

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
        fdl_transpose(block); /* of pairs of bytes, so each vector holds two columns */
        __m256i *to = (__m256i *)&columns[x];
        for (size_t i = 0; i < 8; i++) {
            const __m256i white = _mm256_set1_epi16(FDL_FINE_WHITE);
            to[2 * i] = _mm256_and_si256(_mm256_slli_epi16(block[i], FDL_FINE_BITS), white);
            to[2 * i + 1] = _mm256_and_si256(_mm256_srli_epi16(block[i], 8 - FDL_FINE_BITS), white);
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
            fdl_transpose(block);
            for (size_t i = 0; i < 8; i++)
                _mm256_storeu_si256((__m256i *)&rows[(top + i) * stride + x], block[i]);
        }
    }
}

/* Sums of products: quick ones in the 16-bit lanes of `all`, or exact ones in 32 bits, with the
 * even lanes in `all` and the others in `odd`. */
typedef struct sums {
    __m256i all, odd;
} sums;

FDL_AVX2_INLINE void add_products(sums *sum, const void *from, int32_t weight, bool exact)
{
    const __m256i values = _mm256_loadu_si256(from);
    if (!exact) {
        sum->all = _mm256_add_epi16(
            sum->all, _mm256_mulhrs_epi16(values, _mm256_set1_epi16((int16_t)weight)));
        return;
    }
    const __m256i even =
        _mm256_and_si256(_mm256_srli_epi32(values, FDL_FINE_BITS), _mm256_set1_epi32(UINT8_MAX));
    const __m256i odd = _mm256_srli_epi32(values, 16 + FDL_FINE_BITS);
    sum->all = _mm256_add_epi32(sum->all, _mm256_mullo_epi32(even, _mm256_set1_epi32(weight)));
    sum->odd = _mm256_add_epi32(sum->odd, _mm256_mullo_epi32(odd, _mm256_set1_epi32(weight)));
}

/* Not yet clipped. */
FDL_AVX2_INLINE __m256i levels_of(sums sum, bool exact)
{
    if (!exact)
        return _mm256_mulhrs_epi16(sum.all, _mm256_set1_epi16(1 << (16 - FDL_FINE_BITS)));
    const __m256i half = _mm256_set1_epi32(1 << (FDL_EXACT - 1));
    return _mm256_blend_epi16(_mm256_srai_epi32(_mm256_add_epi32(sum.all, half), FDL_EXACT),
                              _mm256_srai_epi32(_mm256_add_epi32(sum.odd, half), FDL_EXACT - 16),
                              0xaa);
}

FDL_AVX2_INLINE __m256i fine_of(sums sum, bool exact)
{
    const __m256i half =
        exact ? _mm256_slli_epi16(levels_of(sum, true), FDL_FINE_BITS - 1) : sum.all;
    const __m256i positive = _mm256_max_epi16(half, _mm256_setzero_si256());
    return _mm256_min_epu16(_mm256_add_epi16(positive, positive),
                            _mm256_set1_epi16(FDL_FINE_WHITE));
}

/* `channels` is a multiple of `vectors`. */
FDL_AVX2_INLINE void filter_columns(fdl_taps taps, bool exact, ptrdiff_t channels, int vectors,
                                    const fdl_strip_column *from, fdl_strip_column *to)
{
    for (int output = 0; output < taps.outputs; output++) {
        const int32_t *weights = fdl_taps_weights(&taps, output);
        for (ptrdiff_t channel = 0; channel < channels; channel += vectors) {
            const fdl_strip_column *input = from + taps.starts[output] * channels + channel;
            sums sum[MAX_VECTORS] = {0};
            for (int tap = 0; tap < taps.count; tap++, input += channels)
                for (int i = 0; i < vectors; i++)
                    add_products(&sum[i], &input[i], weights[tap], exact);
            for (int i = 0; i < vectors; i++)
                *(__m256i *)to++ = fine_of(sum[i], exact);
        }
    }
}

static inline fdl_taps with_count(const fdl_taps *taps, int count)
{
    fdl_taps copy = *taps;
    copy.count = count;
    return copy;
}

/* Modest scales have few taps. They are the common case, and gain most from unrolling. */
FDL_AVX2_INLINE void filter_columns_by_count(const fdl_taps *taps, int channels, int vectors,
                                             const fdl_strip_column *from, fdl_strip_column *to)
{
    if (taps->arithmetic == FDL_EXACT)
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

FDL_AVX2_INLINE __m256i bytes_of(const sums sum[2], bool exact)
{
    const __m256i bytes = _mm256_packus_epi16(levels_of(sum[0], exact), levels_of(sum[1], exact));
    return _mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0));
}

/* `vectors` is even, and `length` covers them. */
FDL_AVX2_INLINE void filter_rows(fdl_taps taps, bool exact, size_t vectors, int output,
                                 const int16_t *const *restrict rows, size_t length,
                                 uint8_t *restrict to)
{
    const int32_t *restrict weights = fdl_taps_weights(&taps, output);
    for (size_t next = 0; next < length; next += vectors * LANES) {
        const size_t x = FDL_MIN(next, length - vectors * LANES);
        sums sum[MAX_VECTORS] = {0};
        for (int tap = 0; tap < taps.count; tap++)
            for (size_t i = 0; i < vectors; i++)
                add_products(&sum[i], rows[tap] + x + i * LANES, weights[tap], exact);
        for (size_t i = 0; i < vectors; i += 2)
            _mm256_storeu_si256((__m256i *)(to + x + i * LANES), bytes_of(&sum[i], exact));
    }
}

FDL_AVX2 void fdl_filter_rows_avx2(const fdl_taps *taps, int output, const int16_t *const *rows,
                                   size_t length, uint8_t *to)
{
    if (length < (size_t)MAX_VECTORS * LANES)
        fdl_filter_rows_c(taps, output, rows, length, to);
    else if (taps->arithmetic == FDL_EXACT)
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
