#include <immintrin.h>

#include "core/versions.h"
#include "formats/csv/kernels.h"

#define KERNEL FDL_AVX2 static
#define KERNEL_INLINE FDL_AVX2_INLINE

/* Four cells of 16 bytes, or any 64 bytes. */
typedef struct four_cells {
    __m256i low, high;
} four_cells;

KERNEL_INLINE uint64_t mask_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

KERNEL_INLINE uint64_t cells_equal(four_cells cells, char byte)
{
    const __m256i wanted = _mm256_set1_epi8(byte);
    return mask_of(_mm256_cmpeq_epi8(cells.low, wanted), _mm256_cmpeq_epi8(cells.high, wanted));
}

KERNEL_INLINE uint64_t cells_above(four_cells cells, char byte)
{
    const __m256i limit = _mm256_set1_epi8(byte);
    return mask_of(_mm256_cmpgt_epi8(cells.low, limit), _mm256_cmpgt_epi8(cells.high, limit));
}

KERNEL_INLINE four_cells load_block(const char *at)
{
    return (four_cells){_mm256_loadu_si256((const void *)at),
                        _mm256_loadu_si256((const void *)(at + 32))};
}

KERNEL_INLINE uint64_t find_byte(const char *at, char byte)
{
    return cells_equal(load_block(at), byte);
}

KERNEL_INLINE uint64_t find_non_ascii(const char *at)
{
    return mask_of(load_block(at).low, load_block(at).high);
}

#include "formats/csv/row_loops.h"

KERNEL_INLINE __m256i load_lanes(const void *first, const void *second)
{
    return _mm256_loadu2_m128i(second, first);
}

KERNEL_INLINE __m256i find_inside(const fdl_string *first, const fdl_string *second)
{
    const __m256i sizes =
        _mm256_shuffle_epi8(_mm256_min_epu32(load_lanes(first, second), _mm256_set1_epi32(16)),
                            _mm256_set1_epi8(offsetof(fdl_string, size)));
    const int64_t low = 0x0706050403020100, high = 0x0f0e0d0c0b0a0908;
    return _mm256_cmpgt_epi8(sizes, _mm256_setr_epi64x(low, high, low, high));
}

/* Sets `*inside` to the bytes that belong to the cells. */
KERNEL_INLINE four_cells load_cells(const fdl_string *cell, int64_t stride, uint64_t *inside)
{
    const fdl_string *third = cell + 2 * stride;
    *inside = mask_of(find_inside(cell, cell + stride), find_inside(third, third + stride));
    return (four_cells){load_lanes(cell->data, cell[stride].data),
                        load_lanes(third->data, third[stride].data)};
}

/* All bits of a byte are set if its bit of the mask is. */
KERNEL_INLINE __m256i spread(uint32_t mask)
{
    const __m256i bits = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    const __m256i bytes = _mm256_shuffle_epi8(
        _mm256_set1_epi32((int)mask),
        _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303));
    return _mm256_cmpeq_epi8(_mm256_and_si256(bytes, bits), bits);
}

KERNEL_INLINE __m256i join_fours(__m256i digits)
{
    return _mm256_madd_epi16(_mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10)),
                             _mm256_set1_epi32(1 << 16 | 100));
}

/* Each lane of the result has a cell's number and its unit. */
KERNEL_INLINE __m256i join_two(__m256i cells, uint32_t digits, uint32_t moved, uint32_t points)
{
    __m256i values =
        _mm256_and_si256(_mm256_sub_epi8(cells, _mm256_set1_epi8('0')), spread(digits));
    values = _mm256_blendv_epi8(values, _mm256_bslli_epi128(values, 1), spread(moved));
    const __m256i ones = _mm256_abs_epi8(spread(points));
    const __m256i eights =
        _mm256_madd_epi16(_mm256_packus_epi32(join_fours(values), join_fours(ones)),
                          _mm256_set1_epi32(1 << 16 | 10000));
    return _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100000000)),
                            _mm256_srli_epi64(eights, 32));
}

/* See the version for AVX-512. */
KERNEL_INLINE void join_digits(four_cells cells, uint64_t digits, uint64_t moved, uint64_t points,
                               __m256i *number, __m256i *unit)
{
    const __m256i low = join_two(cells.low, digits, moved, points),
                  high = join_two(cells.high, digits >> 32, moved >> 32, points >> 32);
    *number = _mm256_permute4x64_epi64(_mm256_unpacklo_epi64(low, high), _MM_SHUFFLE(3, 1, 2, 0));
    *unit = _mm256_permute4x64_epi64(_mm256_unpackhi_epi64(low, high), _MM_SHUFFLE(3, 1, 2, 0));
}

#include "formats/csv/x86/number_loops.h"

const fdl_csv_kernels fdl_csv_kernels_avx2 = {split_simple_rows, split_regular_rows, count_cells,
                                              store_cells};
