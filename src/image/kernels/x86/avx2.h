/* What the AVX2 kernels share. */
#ifndef FDL_IMAGE_KERNELS_X86_AVX2_H
#define FDL_IMAGE_KERNELS_X86_AVX2_H

#include <feedline/tensor.h>
#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/versions.h"
#include "image/kernels/pixels.h"

/* For the loops that AVX2 and AVX-512 share. FDL_V(add_epi16) is that intrinsic at this width. */
typedef __m256i fdl_vector;
typedef __m256 fdl_floats;
#define FDL_V(name) _mm256_##name
#define FDL_V_WHOLE(name) _mm256_##name##_si256
#define FDL_VECTOR_INLINE FDL_AVX2_INLINE

/* Adds the products of neighbouring 16-bit values to the 32-bit sums. */
FDL_AVX2_INLINE __m256i fdl_add_products(__m256i sums, __m256i values, __m256i factors)
{
    return _mm256_add_epi32(sums, _mm256_madd_epi16(values, factors));
}

/* Bytes, as 16-bit values. */
FDL_AVX2_INLINE __m256i fdl_load_widened(const uint8_t *bytes)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)bytes));
}

/* Clips 16-bit values to bytes, and keeps their order. */
FDL_AVX2_INLINE __m256i fdl_pack_bytes(__m256i first, __m256i second)
{
    return _mm256_permute4x64_epi64(_mm256_packus_epi16(first, second), _MM_SHUFFLE(3, 1, 2, 0));
}

/* The low half of each 32 bits from one vector, and the high half from the other. */
FDL_AVX2_INLINE __m256i fdl_blend_halves(__m256i low, __m256i high)
{
    return _mm256_blend_epi16(low, high, 0xaa);
}

/* 16 bytes from each address, at any alignment. */
FDL_AVX2_INLINE __m256i fdl_load_lanes(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}

/* Transposes the 8 x 8 values in the low lanes, and likewise those in the high lanes. */
FDL_AVX2_INLINE void fdl_transpose(__m256i block[8])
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

FDL_AVX2_INLINE __m128i fdl_to_bfloat16s(__m256 values)
{
    const __m256i bits = _mm256_castps_si256(values);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i half = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff));
    const __m256i rounded = _mm256_srli_epi32(_mm256_add_epi32(bits, half), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
}

/* As float32, float16 or bfloat16. A streamed store bypasses the cache, and must be aligned. */
FDL_AVX2_INLINE void fdl_store_floats(__m256 values, fdl_dtype dtype, bool streamed, void *to,
                                      size_t index)
{
    if (dtype == FDL_FLOAT32 && streamed) {
        _mm256_stream_ps((float *)to + index, values);
    } else if (dtype == FDL_FLOAT32) {
        _mm256_storeu_ps((float *)to + index, values);
    } else {
        const __m128i halves = dtype == FDL_FLOAT16
                                   ? _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)
                                   : fdl_to_bfloat16s(values);
        void *place = (uint16_t *)to + index;
        if (streamed)
            _mm_stream_si128(place, halves);
        else
            _mm_storeu_si128(place, halves);
    }
}

#endif
