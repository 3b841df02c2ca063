/* The resize kernels in AVX2. A vector holds 16 fine values: a strip's column, or part of a row.
 * The last block of a row overlaps the one before it, so nothing past the row is touched. */
#include "core/base.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx2.h"
#include "image/kernels/x86/resize_loops.h"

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
                    add_weighted(&sum[i], &input[i], weights[tap], exact);
            for (int i = 0; i < vectors; i++)
                *(__m256i *)to++ = fine_of(sum[i], exact);
        }
    }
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

FDL_AVX2 void fdl_filter_rows_avx2(const fdl_taps *taps, int output, const int16_t *const *rows,
                                   size_t length, uint8_t *to)
{
    if (length < (size_t)MAX_VECTORS * LANES)
        fdl_filter_rows_c(taps, output, rows, length, to);
    else
        filter_rows_by_count(taps, output, rows, length, to);
}
