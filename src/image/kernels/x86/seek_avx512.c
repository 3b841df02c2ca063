/* The block decoder's kernels in AVX-512, but for the Huffman codes. */
#include "image/jpeg/codes.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx512.h"
#include "image/kernels/x86/seek_loops.h"

FDL_AVX512 uint8_t *fdl_unstuff_avx512(const uint8_t **from, const uint8_t *end, uint8_t *to)
{
    uint64_t carry = 0; /* 1 if the vector before ended with 0xff */
    for (ptrdiff_t left = end - *from; left > 0; left -= 64) {
        const __mmask64 present = fdl_first_bytes((size_t)left);
        const __m512i bytes = _mm512_maskz_loadu_epi8(present, end - left);
        const uint64_t full = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
        const uint64_t stuffed = full << 1 | carry, kept = present & ~stuffed;
        if (stuffed & _mm512_test_epi8_mask(bytes, bytes)) { /* there is a marker */
            *from = end - left - carry;
            return fdl_unstuff(from, end, to - carry);
        }
        const size_t count = (size_t)_mm_popcnt_u64(kept);
        _mm512_mask_storeu_epi8(to, fdl_first_bytes(count),
                                _mm512_maskz_compress_epi8(kept, bytes));
        to += count;
        carry = full >> 63;
    }
    *from = end;
    return to;
}

/* Four rows of 16 levels. */
FDL_AVX512_INLINE void store_rows(__m512i rows, bool both, uint8_t *to, size_t stride)
{
    const __m128i quarters[] = {_mm512_castsi512_si128(rows), _mm512_extracti32x4_epi32(rows, 1),
                                _mm512_extracti32x4_epi32(rows, 2),
                                _mm512_extracti32x4_epi32(rows, 3)};
    for (size_t i = 0; i < 4; i++) {
        if (both)
            _mm_storeu_si128((__m128i *)(to + i * stride), quarters[i]);
        else
            _mm_storel_epi64((__m128i *)(to + i * stride), quarters[i]);
    }
}

/* Where the two results of clip_columns() have level i of a pair's rows of 16. */
#define LEVEL_PLACE(i) \
    ((i) % 8 / 4 * 64 + (i) / 64 * 32 + (i) % 16 / 8 * 16 + (i) % 4 * 4 + (i) / 16 % 4)

/* Replaces a pair's coefficients with the inputs of the second pass. */
FDL_AVX512_INLINE void transform_columns(__m512i pair[4], const __m512i steps[4])
{
    __m512i pairs[4], rows[8], upper[2], lower[2];
    for (size_t i = 0; i < 4; i++)
        pairs[i] = _mm512_mullo_epi16(pair[i], steps[i]);
    idct_lines(pairs, FDL_IDCT_FIRST_SHIFT, 0, rows);
    pair_columns(rows, upper);
    pair_columns(rows + 4, lower);
    for (size_t i = 0; i < 2; i++) {
        pair[i] = _mm512_shuffle_i32x4(upper[i], lower[i], _MM_SHUFFLE(1, 0, 1, 0));
        pair[i + 2] = _mm512_shuffle_i32x4(upper[i], lower[i], _MM_SHUFFLE(3, 2, 3, 2));
    }
}

FDL_AVX512_INLINE void transform_rows(__m512i pair[4], bool both, uint8_t *to, size_t stride)
{
    _Alignas(64) static const uint8_t places[2][64] = {{FDL_EACH_OF_64(LEVEL_PLACE, 0)},
                                                       {FDL_EACH_OF_64(LEVEL_PLACE, 64)}};
    __m512i columns[8];
    idct_lines(pair, FDL_IDCT_SECOND_SHIFT, 128, columns);
    for (size_t i = 0; i < 4; i++)
        pair[i] = _mm512_setzero_si512();
    const __m512i first = clip_columns(columns), last = clip_columns(columns + 4);
    for (size_t i = 0; i < 2; i++)
        store_rows(_mm512_permutex2var_epi8(first, _mm512_load_si512(places[i]), last), both,
                   to + 4 * i * stride, stride);
}

/* The quarters of a vector are the two blocks of a pair, and then the two again. In the first pass
 * they have half of the columns each, and in the second pass half of the rows. Each pass has a loop
 * of its own, so that the CPU can overlap several pairs. */
FDL_AVX512 void fdl_inverse_dct_avx512(int16_t *coefficients, size_t count, const int16_t *steps,
                                       uint8_t *to, size_t stride)
{
    for (size_t block = 0; block < count; block += 2)
        transform_columns((__m512i *)(coefficients + 64 * block), (const __m512i *)steps);
    for (size_t block = 0; block < count; block += 2)
        transform_rows((__m512i *)(coefficients + 64 * block), block + 1 < count, to + 8 * block,
                       stride);
}

FDL_AVX512 void fdl_upsample_avx512(const uint8_t *near, const uint8_t *far, size_t count,
                                    bool tall, uint8_t *to)
{
    upsample(near, far, count, tall, to);
}

/* The pixel of byte i, counted on into the second vector for green. */
#define PIXEL_PLACE(i) ((i) / 3 + ((i) % 3 == 1 ? 64 : 0))

FDL_AVX512 void fdl_ycc_to_rgb_avx512(const uint8_t *luma, const uint8_t *blue, const uint8_t *red,
                                      size_t count, uint8_t *to)
{
    _Alignas(64) static const uint8_t places[3][64] = {{FDL_EACH_OF_64(PIXEL_PLACE, 0)},
                                                       {FDL_EACH_OF_64(PIXEL_PLACE, 64)},
                                                       {FDL_EACH_OF_64(PIXEL_PLACE, 128)}};
    const uint64_t every_third = 0x9249249249249249;
    for (size_t x = 0; x < count; x += 64) {
        __m512i rgb[3];
        convert(luma + x, blue + x, red + x, rgb);
        for (size_t i = 0; i < 3; i++) {
            const __m512i order = _mm512_load_si512(places[i]);
            const __m512i without_blue = _mm512_permutex2var_epi8(rgb[0], order, rgb[1]);
            _mm512_storeu_si512(
                to + 3 * x + 64 * i,
                _mm512_mask_permutexvar_epi8(without_blue, every_third << (2 - i), order, rgb[2]));
        }
    }
}
