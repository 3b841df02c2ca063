/* What the AVX2 kernels share. They are compiled by attribute, not by flag, so that nothing else in
 * the library can pick up their instructions. */
#ifndef FDL_IMAGE_X86_AVX2_H
#define FDL_IMAGE_X86_AVX2_H

#include <immintrin.h>

#define FDL_AVX2 __attribute__((target("avx2,f16c")))

/* Compiled anew at each call, so that constant arguments unroll its loops and drop its branches. */
#define FDL_AVX2_INLINE FDL_AVX2 __attribute__((always_inline)) static inline

/* 16 bytes from each address, at any alignment. */
FDL_AVX2_INLINE __m256i fdl_load_lanes(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}

#endif
