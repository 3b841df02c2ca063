#include <immintrin.h>

#include "core/versions.h"
#include "formats/csv/kernels.h"

#define KERNEL FDL_AVX512 static
#define KERNEL_INLINE FDL_AVX512_INLINE
#define HAS_OWN_PACKING

KERNEL_INLINE uint64_t find_byte(const char *at, char byte)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(at), _mm512_set1_epi8(byte));
}

KERNEL_INLINE uint64_t find_non_ascii(const char *at)
{
    return _mm512_movepi8_mask(_mm512_loadu_si512(at));
}

#include "formats/csv/row_loops.h"

/* The bytes 0 to 15, in each lane. */
KERNEL_INLINE __m512i places_in_lane(void)
{
    return _mm512_broadcast_i32x4(_mm_set_epi64x(0x0f0e0d0c0b0a0908, 0x0706050403020100));
}

KERNEL_INLINE void write_places(uint64_t mask, int32_t offset, bool is_wide, int32_t *to)
{
    const __m512i lanes =
        _mm512_setr_epi64(0, 0, 0x1010101010101010, 0x1010101010101010, 0x2020202020202020,
                          0x2020202020202020, 0x3030303030303030, 0x3030303030303030);
    __m512i places = _mm512_maskz_compress_epi8(mask, _mm512_add_epi8(lanes, places_in_lane()));
    const int32_t *end = to + __builtin_popcountll(mask);
#pragma GCC unroll 1
    do {
        _mm512_storeu_si512(to,
                            _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)),
                                             _mm512_set1_epi32(offset)));
        places = _mm512_alignr_epi64(places, places, 2);
    } while (__builtin_expect((to += 16) < end, false));
}

KERNEL_INLINE __m512i load_places(const int32_t *places)
{
    return _mm512_cvtepi32_epi64(_mm256_loadu_si256((const void *)places));
}

KERNEL_INLINE void write_cells(const char *text, const int32_t *places, int64_t count,
                               fdl_string *to)
{
    const __m512i first = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11),
                  second = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    for (int64_t i = 0; i < count; i += 8) {
        const __m512i starts = _mm512_add_epi64(load_places(places + i), _mm512_set1_epi64(1));
        const __m512i sizes = _mm512_sub_epi64(load_places(places + i + 1), starts);
        const __m512i data = _mm512_add_epi64(starts, _mm512_set1_epi64((int64_t)text));
        _mm512_storeu_si512(to + i, _mm512_permutex2var_epi64(data, first, sizes));
        _mm512_storeu_si512(to + i + 4, _mm512_permutex2var_epi64(data, second, sizes));
    }
}

KERNEL_INLINE uint64_t pack_bits(uint64_t bits, uint64_t among)
{
    return _pext_u64(bits, among);
}

typedef __m512i four_cells;

KERNEL_INLINE __m512i load_lanes(const void *first, const void *second, const void *third,
                                 const void *fourth)
{
    const __m512i two = _mm512_castsi256_si512(_mm256_loadu2_m128i(second, first));
    return _mm512_inserti32x4(_mm512_inserti32x4(two, _mm_loadu_si128(third), 2),
                              _mm_loadu_si128(fourth), 3);
}

/* Sets `*inside` to the bytes that belong to the cells. */
KERNEL_INLINE four_cells load_cells(const fdl_string *cell, int64_t stride, uint64_t *inside)
{
    const __m512i strings = load_lanes(cell, cell + stride, cell + 2 * stride, cell + 3 * stride);
    const __m512i sizes = _mm512_shuffle_epi8(_mm512_min_epu32(strings, _mm512_set1_epi32(16)),
                                              _mm512_set1_epi8(offsetof(fdl_string, size)));
    *inside = _mm512_cmpgt_epi8_mask(sizes, places_in_lane());
    return load_lanes(cell->data, cell[stride].data, cell[2 * stride].data, cell[3 * stride].data);
}

KERNEL_INLINE uint64_t cells_equal(four_cells cells, char byte)
{
    return _mm512_cmpeq_epi8_mask(cells, _mm512_set1_epi8(byte));
}

KERNEL_INLINE uint64_t cells_above(four_cells cells, char byte)
{
    return _mm512_cmpgt_epi8_mask(cells, _mm512_set1_epi8(byte));
}

KERNEL_INLINE __m512i join_fours(__m512i digits)
{
    return _mm512_madd_epi16(_mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10)),
                             _mm512_set1_epi32(1 << 16 | 100));
}

/* Reads the bytes in `digits` as a number of 16 places, after those in `moved` have moved one place
 * on. `*unit` is the number that has a 1 in the place of `points`. */
KERNEL_INLINE void join_digits(four_cells cells, uint64_t digits, uint64_t moved, uint64_t points,
                               __m256i *number, __m256i *unit)
{
    __m512i values = _mm512_maskz_sub_epi8(digits, cells, _mm512_set1_epi8('0'));
    values = _mm512_mask_mov_epi8(values, moved, _mm512_bslli_epi128(values, 1));
    const __m512i ones = _mm512_maskz_set1_epi8(points, 1);
    const __m512i eights =
        _mm512_madd_epi16(_mm512_packus_epi32(join_fours(values), join_fours(ones)),
                          _mm512_set1_epi32(1 << 16 | 10000));
    const __m512i both = _mm512_permutexvar_epi64(
        _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
        _mm512_add_epi64(_mm512_mul_epu32(eights, _mm512_set1_epi64(100000000)),
                         _mm512_srli_epi64(eights, 32)));
    *number = _mm512_castsi512_si256(both);
    *unit = _mm512_extracti64x4_epi64(both, 1);
}

#include "formats/csv/x86/number_loops.h"

const fdl_csv_kernels fdl_csv_kernels_avx512 = {split_simple_rows, split_regular_rows, count_cells,
                                                store_cells};
