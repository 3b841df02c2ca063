/* The block decoder's kernels in AVX2. */
#include "image/jpeg/bit_readers.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx2.h"

FDL_AVX2 int fdl_decode_huffman_avx2(fdl_bit_readers *readers)
{
    return fdl_bit_readers_run(readers, 0, FDL_BIT_READERS);
}

/* Each of the interleaved pairs times these two, and summed. */
FDL_AVX2_INLINE __m256i weigh(__m256i pairs, int first, int second)
{
    return _mm256_madd_epi16(pairs,
                             _mm256_set1_epi32((int)((uint16_t)first | (uint32_t)second << 16)));
}

FDL_AVX2_INLINE __m256i interleave(__m256i first, __m256i second, bool high)
{
    return high ? _mm256_unpackhi_epi16(first, second) : _mm256_unpacklo_epi16(first, second);
}

/* fdl_idct_line() down half of the columns. Its even rows mirror each other, which saves work. */
FDL_AVX2_INLINE void idct_half(const __m256i rows[8], bool high, int shift, int bias, __m256i to[8])
{
    const short evens[4][4] = FDL_IDCT_EVEN, odds[4][4] = FDL_IDCT_ODD;
    const __m256i in04 = interleave(rows[0], rows[4], high),
                  in26 = interleave(rows[2], rows[6], high);
    const __m256i in13 = interleave(rows[1], rows[3], high),
                  in57 = interleave(rows[5], rows[7], high);
    __m256i even[4];
    for (int n = 0; n < 2; n++) {
        const __m256i outer = _mm256_add_epi32(weigh(in04, evens[n][0], evens[n][2]),
                                               _mm256_set1_epi32((2 * bias + 1) << (shift - 1)));
        const __m256i inner = weigh(in26, evens[n][1], evens[n][3]);
        even[n] = _mm256_add_epi32(outer, inner);
        even[3 - n] = _mm256_sub_epi32(outer, inner);
    }
    for (int n = 0; n < 4; n++) {
        const __m256i odd = _mm256_add_epi32(weigh(in13, odds[n][0], odds[n][1]),
                                             weigh(in57, odds[n][2], odds[n][3]));
        to[n] = _mm256_srai_epi32(_mm256_add_epi32(even[n], odd), shift);
        to[7 - n] = _mm256_srai_epi32(_mm256_sub_epi32(even[n], odd), shift);
    }
}

FDL_AVX2_INLINE void idct_columns(__m256i rows[8], int shift, int bias)
{
    __m256i low[8], high[8];
    idct_half(rows, false, shift, bias, low);
    idct_half(rows, true, shift, bias, high);
    for (int i = 0; i < 8; i++)
        rows[i] = _mm256_packs_epi32(low[i], high[i]);
}

/* Turns two blocks' columns of levels into their rows, two rows of both to a vector. */
FDL_AVX2_INLINE void store_blocks(const __m256i columns[8], bool both, uint8_t *to, size_t stride)
{
    const __m256i order = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
    __m256i pairs[4];
    for (size_t i = 0; i < 4; i++)
        pairs[i] =
            _mm256_shuffle_epi8(_mm256_packus_epi16(columns[2 * i], columns[2 * i + 1]), order);
    for (size_t i = 0; i < 4; i++, to += 2 * stride) {
        const __m256i left = interleave(pairs[0], pairs[1], i / 2),
                      right = interleave(pairs[2], pairs[3], i / 2);
        const __m256i rows = _mm256_permute4x64_epi64(i % 2 ? _mm256_unpackhi_epi32(left, right)
                                                            : _mm256_unpacklo_epi32(left, right),
                                                      _MM_SHUFFLE(3, 1, 2, 0));
        if (both) {
            _mm256_storeu2_m128i((__m128i *)(to + stride), (__m128i *)to, rows);
        } else {
            _mm_storel_epi64((__m128i *)to, _mm256_castsi256_si128(rows));
            _mm_storel_epi64((__m128i *)(to + stride), _mm256_extracti128_si256(rows, 1));
        }
    }
}

FDL_AVX2 void fdl_inverse_dct_avx2(int16_t *coefficients, size_t count, const int16_t *steps,
                                   uint8_t *to, size_t stride)
{
    for (size_t block = 0; block < count; block += 2) {
        __m256i *pair = (__m256i *)(coefficients + 64 * block), rows[8];
        for (size_t i = 0; i < 8; i++) {
            rows[i] = _mm256_mullo_epi16(
                pair[i], _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)steps + i)));
            pair[i] = _mm256_setzero_si256();
        }
        idct_columns(rows, FDL_IDCT_FIRST_SHIFT, 0);
        fdl_transpose(rows);
        idct_columns(rows, FDL_IDCT_SECOND_SHIFT, 128);
        store_blocks(rows, block + 1 < count, to + 8 * block, stride);
    }
}

FDL_AVX2_INLINE __m256i blend_rows(const uint8_t *near, const uint8_t *far)
{
    const __m256i own = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)near));
    return _mm256_add_epi16(_mm256_mullo_epi16(own, _mm256_set1_epi16(3)),
                            _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)far)));
}

FDL_AVX2 void fdl_upsample_avx2(const uint8_t *near, const uint8_t *far, size_t count, bool tall,
                                uint8_t *to)
{
    const __m256i even_bias = _mm256_set1_epi16(tall ? 8 : 4),
                  odd_bias = _mm256_set1_epi16(tall ? 7 : 8);
    for (size_t i = 0; i < count; i += 16) {
        const __m256i own = _mm256_mullo_epi16(blend_rows(near + i, far + i), _mm256_set1_epi16(3));
        const __m256i even = _mm256_add_epi16(_mm256_add_epi16(own, even_bias),
                                              blend_rows(near + i - 1, far + i - 1));
        const __m256i odd = _mm256_add_epi16(_mm256_add_epi16(own, odd_bias),
                                             blend_rows(near + i + 1, far + i + 1));
        _mm256_storeu_si256((__m256i *)(to + 2 * i),
                            _mm256_or_si256(_mm256_srli_epi16(even, 4),
                                            _mm256_slli_epi16(_mm256_srli_epi16(odd, 4), 8)));
    }
}

/* fdl_ycc_to_rgb(), with whole multiples of the chroma taken out so that the rest fits 16 bits.
 * Red's factor is half of an odd number, but rounds the same for all 256 values. */
FDL_AVX2_INLINE void convert_half(const __m256i ycc[3], bool high, __m256i rgb[3])
{
    __m256i wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = high ? _mm256_unpackhi_epi8(ycc[i], _mm256_setzero_si256())
                       : _mm256_unpacklo_epi8(ycc[i], _mm256_setzero_si256());
    const __m256i blue = _mm256_sub_epi16(wide[1], _mm256_set1_epi16(128));
    const __m256i red = _mm256_sub_epi16(wide[2], _mm256_set1_epi16(128));
    __m256i green[2];
    for (int i = 0; i < 2; i++)
        green[i] = _mm256_srai_epi32(
            _mm256_add_epi32(weigh(interleave(blue, red, i), -22554, 65536 - 46802),
                             _mm256_set1_epi32(32768)),
            16);
    rgb[0] = _mm256_add_epi16(_mm256_add_epi16(wide[0], red),
                              _mm256_mulhrs_epi16(red, _mm256_set1_epi16((91881 - 65536) / 2)));
    rgb[1] =
        _mm256_add_epi16(_mm256_sub_epi16(wide[0], red), _mm256_packs_epi32(green[0], green[1]));
    rgb[2] =
        _mm256_add_epi16(_mm256_add_epi16(wide[0], _mm256_add_epi16(blue, blue)),
                         _mm256_mulhrs_epi16(blue, _mm256_set1_epi16((116130 - 2 * 65536) / 2)));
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
        const __m256i ycc[] = {_mm256_loadu_si256((const __m256i *)(luma + x)),
                               _mm256_loadu_si256((const __m256i *)(blue + x)),
                               _mm256_loadu_si256((const __m256i *)(red + x))};
        __m256i low[3], high[3];
        convert_half(ycc, false, low);
        convert_half(ycc, true, high);
        for (int i = 0; i < 3; i++)
            low[i] = _mm256_packus_epi16(low[i], high[i]);
        store_pixels(low, to + 3 * x);
    }
}
