/* The parts of the block decoder's kernels that are the same at every width of vector. Include
 * avx2.h or avx512.h first. */
#ifndef FDL_IMAGE_KERNELS_X86_SEEK_LOOPS_H
#define FDL_IMAGE_KERNELS_X86_SEEK_LOOPS_H

#include "image/jpeg/frame.h"

FDL_VECTOR_INLINE fdl_vector factors(int first, int second)
{
    return FDL_V(set1_epi32)((int)((uint16_t)first | (uint32_t)second << 16));
}

/* Each of the interleaved pairs times these two, and summed. */
FDL_VECTOR_INLINE fdl_vector weigh(fdl_vector pairs, int first, int second)
{
    return FDL_V(madd_epi16)(pairs, factors(first, second));
}

FDL_VECTOR_INLINE fdl_vector interleave(fdl_vector first, fdl_vector second, bool high)
{
    return high ? FDL_V(unpackhi_epi16)(first, second) : FDL_V(unpacklo_epi16)(first, second);
}

/* fdl_idct_line() in each 32-bit lane. `pairs` has inputs 0 and 4, 2 and 6, 1 and 3, and 5 and 7.
 * The even rows of the transform mirror each other, which saves work. */
FDL_VECTOR_INLINE void idct_lines(const fdl_vector pairs[4], int shift, int bias, fdl_vector to[8])
{
    const short evens[4][4] = FDL_IDCT_EVEN, odds[4][4] = FDL_IDCT_ODD;
    fdl_vector even[4];
    for (int n = 0; n < 2; n++) {
        const fdl_vector outer = fdl_add_products(FDL_V(set1_epi32)((2 * bias + 1) << (shift - 1)),
                                                  pairs[0], factors(evens[n][0], evens[n][2]));
        const fdl_vector inner = weigh(pairs[1], evens[n][1], evens[n][3]);
        even[n] = FDL_V(add_epi32)(outer, inner);
        even[3 - n] = FDL_V(sub_epi32)(outer, inner);
    }
    for (int n = 0; n < 4; n++) {
        const fdl_vector odd = fdl_add_products(weigh(pairs[2], odds[n][0], odds[n][1]), pairs[3],
                                                factors(odds[n][2], odds[n][3]));
        to[n] = FDL_V(srai_epi32)(FDL_V(add_epi32)(even[n], odd), shift);
        to[7 - n] = FDL_V(srai_epi32)(FDL_V(sub_epi32)(even[n], odd), shift);
    }
}

/* Takes four rows of the first pass, which have four columns in each 128 bits. Gives the first two
 * of those columns as a pair for each row, and the last two likewise. */
FDL_VECTOR_INLINE void pair_columns(const fdl_vector rows[4], fdl_vector to[2])
{
    const fdl_vector upper = FDL_V(packs_epi32)(rows[0], rows[1]),
                     lower = FDL_V(packs_epi32)(rows[2], rows[3]);
    to[0] = (fdl_vector)FDL_V(shuffle_ps)((fdl_floats)upper, (fdl_floats)lower, 0x88);
    to[1] = (fdl_vector)FDL_V(shuffle_ps)((fdl_floats)upper, (fdl_floats)lower, 0xdd);
}

/* Takes four columns of the second pass. Gives their levels as bytes, column after column in each
 * 128 bits. */
FDL_VECTOR_INLINE fdl_vector clip_columns(const fdl_vector columns[4])
{
    return FDL_V(packus_epi16)(FDL_V(packs_epi32)(columns[0], columns[1]),
                               FDL_V(packs_epi32)(columns[2], columns[3]));
}

FDL_VECTOR_INLINE fdl_vector blend_rows(const uint8_t *near, const uint8_t *far)
{
    return FDL_V(add_epi16)(FDL_V(mullo_epi16)(fdl_load_widened(near), FDL_V(set1_epi16)(3)),
                            fdl_load_widened(far));
}

FDL_VECTOR_INLINE void upsample(const uint8_t *near, const uint8_t *far, size_t count, bool tall,
                                uint8_t *to)
{
    const fdl_vector even_bias = FDL_V(set1_epi16)(tall ? 8 : 4),
                     odd_bias = FDL_V(set1_epi16)(tall ? 7 : 8);
    for (size_t i = 0; i < count; i += sizeof(fdl_vector) / 2) {
        const fdl_vector own =
            FDL_V(mullo_epi16)(blend_rows(near + i, far + i), FDL_V(set1_epi16)(3));
        const fdl_vector even = FDL_V(add_epi16)(FDL_V(add_epi16)(own, even_bias),
                                                 blend_rows(near + i - 1, far + i - 1));
        const fdl_vector odd = FDL_V(add_epi16)(FDL_V(add_epi16)(own, odd_bias),
                                                blend_rows(near + i + 1, far + i + 1));
        FDL_V_WHOLE(storeu)
        ((void *)(to + 2 * i),
         FDL_V(srli_epi16)(even, 4) | FDL_V(slli_epi16)(FDL_V(srli_epi16)(odd, 4), 8));
    }
}

/* fdl_ycc_to_rgb(), with whole multiples of the chroma taken out so that the rest fits 16 bits.
 * Red's factor is half of an odd number, but rounds the same for all 256 values. */
FDL_VECTOR_INLINE void convert_half(const fdl_vector ycc[3], bool high, fdl_vector rgb[3])
{
    fdl_vector wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = high ? FDL_V(unpackhi_epi8)(ycc[i], FDL_V_WHOLE(setzero)())
                       : FDL_V(unpacklo_epi8)(ycc[i], FDL_V_WHOLE(setzero)());
    const fdl_vector blue = FDL_V(sub_epi16)(wide[1], FDL_V(set1_epi16)(128));
    const fdl_vector red = FDL_V(sub_epi16)(wide[2], FDL_V(set1_epi16)(128));
    fdl_vector green[2];
    for (int i = 0; i < 2; i++)
        green[i] =
            FDL_V(srai_epi32)(fdl_add_products(FDL_V(set1_epi32)(32768), interleave(blue, red, i),
                                               factors(-22554, 65536 - 46802)),
                              16);
    rgb[0] = FDL_V(add_epi16)(FDL_V(add_epi16)(wide[0], red),
                              FDL_V(mulhrs_epi16)(red, FDL_V(set1_epi16)((91881 - 65536) / 2)));
    rgb[1] =
        FDL_V(add_epi16)(FDL_V(sub_epi16)(wide[0], red), FDL_V(packs_epi32)(green[0], green[1]));
    rgb[2] =
        FDL_V(add_epi16)(FDL_V(add_epi16)(wide[0], FDL_V(add_epi16)(blue, blue)),
                         FDL_V(mulhrs_epi16)(blue, FDL_V(set1_epi16)((116130 - 2 * 65536) / 2)));
}

/* Gives a vector of bytes for each channel. */
FDL_VECTOR_INLINE void convert(const uint8_t *luma, const uint8_t *blue, const uint8_t *red,
                               fdl_vector rgb[3])
{
    const fdl_vector ycc[] = {FDL_V_WHOLE(loadu)((const void *)luma),
                              FDL_V_WHOLE(loadu)((const void *)blue),
                              FDL_V_WHOLE(loadu)((const void *)red)};
    fdl_vector high[3];
    convert_half(ycc, false, rgb);
    convert_half(ycc, true, high);
    for (int i = 0; i < 3; i++)
        rgb[i] = FDL_V(packus_epi16)(rgb[i], high[i]);
}

#endif
