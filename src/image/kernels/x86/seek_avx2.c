/* The block decoder's kernels in AVX2. */
#include "image/jpeg/bit_readers.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx2.h"
#include "image/kernels/x86/seek_loops.h"

FDL_AVX2 int fdl_decode_huffman_avx2(fdl_bit_readers *readers)
{
    return fdl_bit_readers_run(readers, 0, FDL_BIT_READERS);
}

/* Replaces a pair's coefficients with the inputs of the second pass, for its upper four rows and
 * then its lower four. */
FDL_AVX2_INLINE void transform_columns(__m256i pair[8], const __m256i steps[8])
{
    __m256i inputs[2][4];
    for (size_t i = 0; i < 8; i++)
        inputs[i % 2][i / 2] = _mm256_mullo_epi16(pair[i], steps[i]);
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        __m256i rows[8];
        idct_lines(inputs[half], FDL_IDCT_FIRST_SHIFT, 0, rows);
        pair_columns(rows, pair + 2 * half);
        pair_columns(rows + 4, pair + 4 + 2 * half);
    }
}

FDL_AVX2_INLINE void transform_rows(__m256i pairs[4], bool both, uint8_t *to, size_t stride)
{
    __m256i columns[8];
    idct_lines(pairs, FDL_IDCT_SECOND_SHIFT, 128, columns);
    for (size_t i = 0; i < 4; i++)
        pairs[i] = _mm256_setzero_si256();
    const __m256i by_rows = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    const __m256i first = _mm256_shuffle_epi8(clip_columns(columns), by_rows),
                  last = _mm256_shuffle_epi8(clip_columns(columns + 4), by_rows);
    for (size_t i = 0; i < 2; i++, to += 2 * stride) {
        const __m256i rows = _mm256_permute4x64_epi64(i ? _mm256_unpackhi_epi32(first, last)
                                                        : _mm256_unpacklo_epi32(first, last),
                                                      _MM_SHUFFLE(3, 1, 2, 0));
        if (both) {
            _mm256_storeu2_m128i((__m128i *)(to + stride), (__m128i *)to, rows);
        } else {
            _mm_storel_epi64((__m128i *)to, _mm256_castsi256_si128(rows));
            _mm_storel_epi64((__m128i *)(to + stride), _mm256_extracti128_si256(rows, 1));
        }
    }
}

/* Each half of a vector is one block of a pair. The first pass takes half of the columns at a time,
 * and the second pass half of the rows. */
FDL_AVX2 void fdl_inverse_dct_avx2(int16_t *coefficients, size_t count, const int16_t *steps,
                                   uint8_t *to, size_t stride)
{
    for (size_t block = 0; block < count; block += 2)
        transform_columns((__m256i *)(coefficients + 64 * block), (const __m256i *)steps);
    for (size_t block = 0; block < count; block += 2)
        for (size_t half = 0; half < 2; half++)
            transform_rows((__m256i *)(coefficients + 64 * (block + half)), block + 1 < count,
                           to + 4 * half * stride + 8 * block, stride);
}

FDL_AVX2 void fdl_upsample_avx2(const uint8_t *near, const uint8_t *far, size_t count, bool tall,
                                uint8_t *to)
{
    upsample(near, far, count, tall, to);
}

/* In each lane, three shuffles put every value at the place that it has in one of the three
 * vectors of pixels, and blends pick them out. */
FDL_AVX2_INLINE void store_pixels(const __m256i rgb[3], uint8_t *to)
{
    const __m256i order = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5));
    const __m256i thirds =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0));
    const __m256i second = _mm256_cmpeq_epi8(thirds, _mm256_set1_epi8(1)),
                  third = _mm256_cmpeq_epi8(thirds, _mm256_set1_epi8(2));
    const __m256i placed[] = {_mm256_shuffle_epi8(rgb[0], order),
                              _mm256_shuffle_epi8(rgb[1], _mm256_alignr_epi8(order, order, 15)),
                              _mm256_shuffle_epi8(rgb[2], _mm256_alignr_epi8(order, order, 14))};
    for (size_t i = 0; i < 3; i++) {
        const __m256i pixels = _mm256_blendv_epi8(
            _mm256_blendv_epi8(placed[i], placed[(i + 1) % 3], second), placed[(i + 2) % 3], third);
        _mm256_storeu2_m128i((__m128i *)to + 3 + i, (__m128i *)to + i, pixels);
    }
}

FDL_AVX2 void fdl_ycc_to_rgb_avx2(const uint8_t *luma, const uint8_t *blue, const uint8_t *red,
                                  size_t count, uint8_t *to)
{
    for (size_t x = 0; x < count; x += 32) {
        __m256i rgb[3];
        convert(luma + x, blue + x, red + x, rgb);
        store_pixels(rgb, to + 3 * x);
    }
}
