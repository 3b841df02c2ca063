/* What the AVX2 kernels share. They are compiled by attribute, not by flag, so that nothing else in
 * the library can pick up their instructions. */
#ifndef FDL_IMAGE_X86_AVX2_H
#define FDL_IMAGE_X86_AVX2_H

#include <immintrin.h>

#define FDL_AVX2 __attribute__((target("avx2,f16c,bmi,bmi2,movbe")))

/* Compiled anew at each call, so that constant arguments unroll its loops and drop its branches. */
#define FDL_AVX2_INLINE FDL_AVX2 __attribute__((always_inline)) static inline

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

#endif
