/* Normalising large RGB images in AVX-512. Each store bypasses the cache, and fills a whole line.
 */
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx512.h"

enum {
    GROUP = 16, /* pixels that are normalised at once, into a vector for each channel */
};

/* How one vector of a group's output is made. */
typedef struct vector_plan {
    __m512i order; /* picks one of the group's bytes for each float */
    __m512 scale, bias;
} vector_plan;

FDL_AVX512_INLINE vector_plan plan_vector(const fdl_normalize *normalize, bool mirrored, int vector)
{
    int32_t order[GROUP];
    float scale[GROUP], bias[GROUP];
    for (int i = 0; i < GROUP; i++) {
        const int value = normalize->planar ? 3 * i + vector : vector * GROUP + i;
        order[i] = 3 * fdl_mirror_if(mirrored, value / 3, 1, GROUP) + value % 3;
        scale[i] = normalize->scale[value % 3];
        bias[i] = normalize->bias[value % 3];
    }
    return (vector_plan){_mm512_loadu_si512(order), _mm512_loadu_ps(scale), _mm512_loadu_ps(bias)};
}

FDL_AVX512_INLINE void stream_floats(__m512 values, fdl_dtype dtype, void *to, size_t index)
{
    if (dtype == FDL_FLOAT32) {
        _mm512_stream_ps((float *)to + index, values);
        return;
    }
    const __m512i bits = _mm512_castps_si512(values);
    const __m512i half = _mm512_add_epi32(_mm512_srli_epi32(bits, 16) & _mm512_set1_epi32(1),
                                          _mm512_set1_epi32(0x7fff));
    _mm256_stream_si256((void *)((uint16_t *)to + index),
                        dtype == FDL_FLOAT16 ? _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)
                                             : _mm512_cvtepi32_epi16(_mm512_srli_epi32(
                                                   _mm512_add_epi32(bits, half), 16)));
}

/* Writes `vectors` vectors for each group, one after the other from `index` on. */
FDL_AVX512_INLINE void sweep(const vector_plan *plans, int vectors, fdl_dtype dtype, fdl_view from,
                             void *to, size_t index)
{
    const ptrdiff_t step = from.mirrored ? -3 : 3;
    for (int y = 0; y < from.height; y++) {
        const uint8_t *row =
            fdl_view_row(&from, y) + (from.mirrored ? 3 * (from.width - GROUP) : 0);
        for (ptrdiff_t x = 0; x < from.width; x += GROUP) {
            const __m512i bytes =
                _mm512_maskz_loadu_epi8(fdl_first_bytes(3 * (size_t)GROUP), row + x * step);
            for (int i = 0; i < vectors; i++, index += GROUP) {
                const __m512 values = _mm512_cvtepi32_ps(
                    _mm512_maskz_permutexvar_epi8(UINT64_MAX / 15, plans[i].order, bytes));
                stream_floats(_mm512_add_ps(_mm512_mul_ps(values, plans[i].scale), plans[i].bias),
                              dtype, to, index);
            }
        }
    }
}

FDL_AVX512_INLINE void normalize_as(fdl_dtype dtype, const fdl_normalize *normalize,
                                    const fdl_view *from, void *to)
{
    const vector_plan plans[] = {plan_vector(normalize, from->mirrored, 0),
                                 plan_vector(normalize, from->mirrored, 1),
                                 plan_vector(normalize, from->mirrored, 2)};
    if (!normalize->planar) {
        sweep(plans, 3, dtype, *from, to, 0);
        return;
    }
    for (size_t channel = 0; channel < 3; channel++)
        sweep(&plans[channel], 1, dtype, *from, to,
              channel * (size_t)from->width * (size_t)from->height);
}

FDL_AVX512 void fdl_normalize_avx512(const fdl_normalize *normalize, const fdl_view *from, void *to)
{
    if (from->depth != 1 || from->channels != 3 || from->width % GROUP != 0 ||
        (uintptr_t)to % sizeof(__m512) != 0 ||
        fdl_view_row_size(from) * (size_t)from->height < FDL_STREAMED_VALUES) {
        fdl_normalize_avx2(normalize, from, to);
        return;
    }
    if (normalize->dtype == FDL_FLOAT32)
        normalize_as(FDL_FLOAT32, normalize, from, to);
    else if (normalize->dtype == FDL_FLOAT16)
        normalize_as(FDL_FLOAT16, normalize, from, to);
    else
        normalize_as(FDL_BFLOAT16, normalize, from, to);
    _mm_sfence(); /* such stores are not ordered by the lock that hands the batch on */
}
