/* What the AVX-512 kernels share. A file includes either this or avx2.h, which defines the same
 * names for its own width. */
#ifndef FDL_IMAGE_KERNELS_X86_AVX512_H
#define FDL_IMAGE_KERNELS_X86_AVX512_H

#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/versions.h"

typedef __m512i fdl_vector;
typedef __m512 fdl_floats;
#define FDL_V(name) _mm512_##name
#define FDL_V_WHOLE(name) _mm512_##name##_si512
#define FDL_VECTOR_INLINE FDL_AVX512_INLINE

FDL_AVX512_INLINE __m512i fdl_add_products(__m512i sums, __m512i values, __m512i factors)
{
    return _mm512_dpwssd_epi32(sums, values, factors);
}

FDL_AVX512_INLINE __m512i fdl_load_widened(const uint8_t *bytes)
{
    return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)bytes));
}

FDL_AVX512_INLINE __m512i fdl_pack_bytes(__m512i first, __m512i second)
{
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                    _mm512_packus_epi16(first, second));
}

FDL_AVX512_INLINE __m512i fdl_blend_halves(__m512i low, __m512i high)
{
    return _mm512_mask_blend_epi16(0xaaaaaaaa, low, high);
}

/* A bit for each of the first `count` bytes of a vector. `count` may be larger than the vector. */
FDL_AVX512_INLINE __mmask64 fdl_first_bytes(size_t count)
{
    return _bzhi_u64(UINT64_MAX, (unsigned)(count < 64 ? count : 64));
}

/* The 64 values `formula(first + i)`, to initialise an array. */
#define FDL_EACH_OF_4(formula, first) \
    formula(first), formula((first) + 1), formula((first) + 2), formula((first) + 3)
#define FDL_EACH_OF_16(formula, first)                                  \
    FDL_EACH_OF_4(formula, first), FDL_EACH_OF_4(formula, (first) + 4), \
        FDL_EACH_OF_4(formula, (first) + 8), FDL_EACH_OF_4(formula, (first) + 12)
#define FDL_EACH_OF_64(formula, first)                                     \
    FDL_EACH_OF_16(formula, first), FDL_EACH_OF_16(formula, (first) + 16), \
        FDL_EACH_OF_16(formula, (first) + 32), FDL_EACH_OF_16(formula, (first) + 48)

#endif
