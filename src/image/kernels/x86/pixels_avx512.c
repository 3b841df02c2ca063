/* Normalising large RGB images in AVX-512, a row at a time. Stores that bypass the cache drain
 * slowly, and meanwhile the CPU can make the next row. */
#include "core/base.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx512.h"

enum {
    /* Pixels that are normalised at once, into a vector for each channel. */
    GROUP = FDL_MIN_ROW_PIXELS,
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

/* A streamed store bypasses the cache, and must be aligned. */
FDL_AVX512_INLINE void store_floats(__m512 values, fdl_dtype dtype, bool streamed, void *to,
                                    size_t index)
{
    if (dtype == FDL_FLOAT32) {
        if (streamed)
            _mm512_stream_ps((float *)to + index, values);
        else
            _mm512_storeu_ps((float *)to + index, values);
        return;
    }
    const __m512i bits = _mm512_castps_si512(values);
    const __m512i half = _mm512_add_epi32(_mm512_srli_epi32(bits, 16) & _mm512_set1_epi32(1),
                                          _mm512_set1_epi32(0x7fff));
    const __m256i halves =
        dtype == FDL_FLOAT16
            ? _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)
            : _mm512_cvtepi32_epi16(_mm512_srli_epi32(_mm512_add_epi32(bits, half), 16));
    if (streamed)
        _mm256_stream_si256((void *)((uint16_t *)to + index), halves);
    else
        _mm256_storeu_si256((void *)((uint16_t *)to + index), halves);
}

typedef struct output {
    fdl_dtype dtype;
    bool streamed;
    void *elements;
} output;

/* Writes `vectors` values for each pixel of a row, from `index` on. The last group overlaps the one
 * before it, so nothing past the row is touched. */
FDL_AVX512_INLINE void sweep(const vector_plan *plans, size_t vectors, const fdl_view *from,
                             const uint8_t *row, output to, size_t index)
{
    const ptrdiff_t last = from->width - GROUP, step = from->mirrored ? -3 : 3;
    const uint8_t *first_group = row + (from->mirrored ? 3 * last : 0);
    for (ptrdiff_t next = 0; next < last + GROUP; next += GROUP) {
        const ptrdiff_t x = to.streamed ? next : FDL_MIN(next, last);
        const __m512i bytes =
            _mm512_maskz_loadu_epi8(fdl_first_bytes(3 * (size_t)GROUP), first_group + x * step);
        for (size_t i = 0; i < vectors; i++) {
            const __m512 values = _mm512_cvtepi32_ps(
                _mm512_maskz_permutexvar_epi8(UINT64_MAX / 15, plans[i].order, bytes));
            store_floats(_mm512_add_ps(_mm512_mul_ps(values, plans[i].scale), plans[i].bias),
                         to.dtype, to.streamed, to.elements,
                         index + (size_t)x * vectors + i * GROUP);
        }
    }
}

FDL_AVX512_INLINE void normalize_rows(const fdl_normalize *normalize, fdl_view from, output to)
{
    const vector_plan plans[] = {plan_vector(normalize, from.mirrored, 0),
                                 plan_vector(normalize, from.mirrored, 1),
                                 plan_vector(normalize, from.mirrored, 2)};
    const size_t width = (size_t)from.width, height = (size_t)from.height;
    for (size_t y = 0; y < height; y++) {
        const uint8_t *row = fdl_view_read_row(&from, (int)y, 0);
        if (!normalize->planar)
            sweep(plans, 3, &from, row, to, 3 * y * width);
        else
            for (size_t channel = 0; channel < 3; channel++)
                sweep(&plans[channel], 1, &from, row, to, (channel * height + y) * width);
    }
}

FDL_AVX512_INLINE void normalize_by_type(const fdl_normalize *normalize, const fdl_view *from,
                                         bool streamed, void *to)
{
    if (normalize->dtype == FDL_FLOAT32)
        normalize_rows(normalize, *from, (output){FDL_FLOAT32, streamed, to});
    else if (normalize->dtype == FDL_FLOAT16)
        normalize_rows(normalize, *from, (output){FDL_FLOAT16, streamed, to});
    else
        normalize_rows(normalize, *from, (output){FDL_BFLOAT16, streamed, to});
}

FDL_AVX512 void fdl_normalize_rows_avx512(const fdl_normalize *normalize, const fdl_view *from,
                                          void *to)
{
    if (from->width % GROUP != 0 || (uintptr_t)to % sizeof(__m512) != 0) {
        normalize_by_type(normalize, from, false, to);
        return;
    }
    normalize_by_type(normalize, from, true, to);
    _mm_sfence(); /* such stores are not ordered by the lock that hands the batch on */
}
