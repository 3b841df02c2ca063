/* The parts of the resize kernels that are the same at every width of vector. Include avx2.h or
 * avx512.h first. */
#ifndef FDL_IMAGE_KERNELS_X86_RESIZE_LOOPS_H
#define FDL_IMAGE_KERNELS_X86_RESIZE_LOOPS_H

#include "core/base.h"
#include "image/kernels/kernels.h"
#include "image/kernels/taps.h"

enum {
    LANES = sizeof(fdl_vector) / sizeof(int16_t),
    MAX_VECTORS = 4, /* that are filtered side by side */
};

/* Sums of products: quick ones in the 16-bit lanes of `all`, or exact ones in 32 bits, with the
 * even lanes in `all` and the others in `odd`. */
typedef struct sums {
    fdl_vector all, odd;
} sums;

FDL_VECTOR_INLINE void add_weighted(sums *sum, const void *from, int32_t weight, bool exact)
{
    const fdl_vector values = FDL_V_WHOLE(loadu)(from);
    if (!exact) {
        sum->all = FDL_V(add_epi16)(
            sum->all, FDL_V(mulhrs_epi16)(values, FDL_V(set1_epi16)((int16_t)weight)));
        return;
    }
    const fdl_vector even =
        FDL_V_WHOLE(and)(FDL_V(srli_epi32)(values, FDL_FINE_BITS), FDL_V(set1_epi32)(UINT8_MAX));
    const fdl_vector odd = FDL_V(srli_epi32)(values, 16 + FDL_FINE_BITS);
    sum->all = FDL_V(add_epi32)(sum->all, FDL_V(mullo_epi32)(even, FDL_V(set1_epi32)(weight)));
    sum->odd = FDL_V(add_epi32)(sum->odd, FDL_V(mullo_epi32)(odd, FDL_V(set1_epi32)(weight)));
}

/* Not yet clipped. */
FDL_VECTOR_INLINE fdl_vector levels_of(sums sum, bool exact)
{
    if (!exact)
        return FDL_V(mulhrs_epi16)(sum.all, FDL_V(set1_epi16)(1 << (16 - FDL_FINE_BITS)));
    const fdl_vector half = FDL_V(set1_epi32)(1 << (FDL_EXACT - 1));
    return fdl_blend_halves(FDL_V(srai_epi32)(FDL_V(add_epi32)(sum.all, half), FDL_EXACT),
                            FDL_V(srai_epi32)(FDL_V(add_epi32)(sum.odd, half), FDL_EXACT - 16));
}

FDL_VECTOR_INLINE fdl_vector fine_of(sums sum, bool exact)
{
    const fdl_vector half =
        exact ? FDL_V(slli_epi16)(levels_of(sum, true), FDL_FINE_BITS - 1) : sum.all;
    const fdl_vector positive = FDL_V(max_epi16)(half, FDL_V_WHOLE(setzero)());
    return FDL_V(min_epu16)(FDL_V(add_epi16)(positive, positive),
                            FDL_V(set1_epi16)(FDL_FINE_WHITE));
}

static inline fdl_taps with_count(const fdl_taps *taps, int count)
{
    fdl_taps copy = *taps;
    copy.count = count;
    return copy;
}

/* `vectors` is even, and `length` covers them. */
FDL_VECTOR_INLINE void filter_rows(fdl_taps taps, bool exact, size_t vectors, int output,
                                   const int16_t *const *restrict rows, size_t length,
                                   uint8_t *restrict to)
{
    const int32_t *restrict weights = fdl_taps_weights(&taps, output);
    for (size_t next = 0; next < length; next += vectors * LANES) {
        const size_t x = FDL_MIN(next, length - vectors * LANES);
        sums sum[MAX_VECTORS] = {0};
        for (int tap = 0; tap < taps.count; tap++)
            for (size_t i = 0; i < vectors; i++)
                add_weighted(&sum[i], rows[tap] + x + i * LANES, weights[tap], exact);
        for (size_t i = 0; i < vectors; i += 2)
            FDL_V_WHOLE(storeu)
        ((void *)(to + x + i * LANES),
         fdl_pack_bytes(levels_of(sum[i], exact), levels_of(sum[i + 1], exact)));
    }
}

/* `length` covers MAX_VECTORS. */
FDL_VECTOR_INLINE void filter_rows_by_count(const fdl_taps *taps, int output,
                                            const int16_t *const *rows, size_t length, uint8_t *to)
{
    if (taps->arithmetic == FDL_EXACT)
        filter_rows(*taps, true, MAX_VECTORS, output, rows, length, to);
    else if (taps->count == 2)
        filter_rows(with_count(taps, 2), false, MAX_VECTORS, output, rows, length, to);
    else if (taps->count == 3)
        filter_rows(with_count(taps, 3), false, MAX_VECTORS, output, rows, length, to);
    else if (taps->count == 4)
        filter_rows(with_count(taps, 4), false, MAX_VECTORS, output, rows, length, to);
    else
        filter_rows(*taps, false, MAX_VECTORS, output, rows, length, to);
}

#endif
