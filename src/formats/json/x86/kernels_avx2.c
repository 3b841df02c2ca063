#include <immintrin.h>

#include "core/versions.h"
#include "formats/json/kernels.h"

#define KERNEL FDL_AVX2 static
#define KERNEL_INLINE FDL_AVX2_INLINE

KERNEL_INLINE __m256i load(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

KERNEL_INLINE uint64_t join_masks(__m256i first, __m256i second)
{
    return (uint32_t)_mm256_movemask_epi8(first) | (uint64_t)_mm256_movemask_epi8(second) << 32;
}

KERNEL_INLINE uint64_t find_byte(const char *at, char byte)
{
    const __m256i wanted = _mm256_set1_epi8(byte);
    return join_masks(_mm256_cmpeq_epi8(load(at), wanted),
                      _mm256_cmpeq_epi8(load(at + 32), wanted));
}

/* The range is moved to the bottom of the signed bytes, where one comparison finds it. */
KERNEL_INLINE uint64_t find_between(const char *at, char low, char high)
{
    const __m256i shift = _mm256_set1_epi8((char)(INT8_MIN - low)),
                  limit = _mm256_set1_epi8((char)(INT8_MIN + high - low + 1));
    return join_masks(_mm256_cmpgt_epi8(limit, _mm256_add_epi8(load(at), shift)),
                      _mm256_cmpgt_epi8(limit, _mm256_add_epi8(load(at + 32), shift)));
}

#include "formats/json/integer_loops.h"
#include "formats/json/string_loops.h"

const fdl_json_kernels fdl_json_kernels_avx2 = {check_string, unescape, minimise_escapes,
                                                check_integer_list, read_integer_list};
