/* Counts and converts short cells, four at a time. Each cell's first 16 bytes are loaded into one
 * lane of a vector. A *mask* has a 16-bit *field* for each cell, with a bit for each of its bytes.
 *
 * The including file defines KERNEL, KERNEL_INLINE, the type `four_cells`, and these functions:
 * load_cells(), cells_equal(), cells_above() and join_digits(). */
#ifndef FDL_FORMATS_CSV_X86_NUMBER_LOOPS_H
#define FDL_FORMATS_CSV_X86_NUMBER_LOOPS_H

#include <immintrin.h>
#include <math.h>

#include "formats/csv/kernels.h"
#include "formats/text/decimal.h"

#define FIRST_BITS UINT64_C(0x0001000100010001)
#define LAST_BITS UINT64_C(0x8000800080008000)

/* The last bit of each field that is not zero. */
KERNEL_INLINE uint64_t any_of(uint64_t mask)
{
    return (((mask & ~LAST_BITS) + ~LAST_BITS) | mask) & LAST_BITS;
}

/* Turns the last bits of the four fields into four neighbouring bits. */
KERNEL_INLINE uint64_t to_rows(uint64_t last_bits)
{
    return (last_bits >> 15) * UINT64_C(0x1000200040008000) >> 60;
}

typedef struct number_masks {
    uint64_t digits, signs, first_digits;
    uint64_t points;   /* for an integer, the byte after its end */
    uint64_t to_point; /* the bytes up to the point, and the point */
    uint64_t wrong;    /* the bytes that keep a cell from being empty or a short number */
} number_masks;

KERNEL_INLINE uint64_t find_digits(four_cells cells)
{
    return cells_above(cells, '0' - 1) & ~cells_above(cells, '9');
}

KERNEL_INLINE number_masks find_numbers(four_cells cells, uint64_t inside, bool allows_point)
{
    number_masks masks = {.digits = find_digits(cells) & inside,
                          .signs = cells_equal(cells, '-') & inside & FIRST_BITS};
    const uint64_t stops = (allows_point ? cells_equal(cells, '.') : 0) | ~inside | LAST_BITS;
    masks.to_point = stops ^ (stops - FIRST_BITS);
    masks.points = masks.to_point & stops;
    masks.first_digits = FIRST_BITS + masks.signs;
    masks.wrong = (inside & (~(masks.digits | masks.signs | masks.points) | LAST_BITS)) |
                  (masks.first_digits & ~masks.digits & (inside | ~FIRST_BITS));
    return masks;
}

KERNEL_INLINE uint64_t find_extra_zeros(four_cells cells, number_masks masks)
{
    return (cells_equal(cells, '0') & masks.first_digits) << 1 & masks.digits;
}

/* The last bit of each cell that starts with a digit, but that cannot_be_number() in cell.c. */
KERNEL_INLINE uint64_t find_codes(four_cells cells, uint64_t inside)
{
    const uint64_t digits = find_digits(cells) & inside, letters = cells_above(cells, '9');
    const uint64_t foreign =
        (letters & ~(cells_equal(cells, 'e') | cells_equal(cells, 'E'))) | cells_equal(cells, '/') |
        (cells_equal(cells, '-') & digits << 1 & digits >> 1 & ~(FIRST_BITS | LAST_BITS));
    return digits << 15 & any_of(foreign & inside);
}

KERNEL_INLINE uint64_t count_words(fdl_cells cells, int64_t count, int64_t counts[FDL_CELL_KINDS])
{
    int64_t empty = 0;
    uint64_t left = fdl_first_rows(count) & ~fdl_first_rows(count / 4 * 4);
    for (int64_t row = 0; row + 4 <= count; row += 4) {
        uint64_t inside = 0;
        const four_cells four = load_cells(cells.first + row * cells.stride, cells.stride, &inside);
        const uint64_t others = inside & FIRST_BITS & ~cells_above(four, '9');
        empty += __builtin_popcountll(~inside & FIRST_BITS);
        if (others)
            left |= to_rows(others << 15 & ~find_codes(four, inside)) << row;
    }
    counts[FDL_CELL_EMPTY] += empty;
    counts[FDL_CELL_TEXT] += count - empty - __builtin_popcountll(left);
    return left;
}

KERNEL_INLINE uint64_t count_numbers(fdl_cells cells, int64_t count, bool allows_point,
                                     int64_t counts[FDL_CELL_KINDS])
{
    int64_t empty = 0, floats = 0;
    uint64_t left = fdl_first_rows(count) & ~fdl_first_rows(count / 4 * 4);
    for (int64_t row = 0; row + 4 <= count; row += 4) {
        uint64_t inside = 0;
        const four_cells four = load_cells(cells.first + row * cells.stride, cells.stride, &inside);
        const number_masks masks = find_numbers(four, inside, allows_point);
        const uint64_t wrong = masks.wrong | find_extra_zeros(four, masks);
        uint64_t points = masks.points & inside;
        if (__builtin_expect(wrong != 0, false)) {
            left |= to_rows(any_of(wrong)) << row;
            points = any_of(points) & ~any_of(wrong);
        }
        floats += __builtin_popcountll(points);
        empty += __builtin_popcountll(~inside & FIRST_BITS);
    }
    counts[FDL_CELL_EMPTY] += empty;
    counts[FDL_CELL_FLOAT] += floats;
    counts[FDL_CELL_INT] += count - empty - floats - __builtin_popcountll(left);
    return left;
}

/* A double that is written in full is too long for a lane. But its *head*, without the last eight
 * digits, is a short number with a point. */
typedef struct long_numbers {
    fdl_string heads[FDL_MAX_CELL_ROWS]; /* empty for other cells */
    uint64_t tails[FDL_MAX_CELL_ROWS];
} long_numbers;

KERNEL_INLINE bool may_have_long_numbers(int64_t count, uint64_t left, fdl_decimal decimal)
{
    return decimal != FDL_DECIMAL_COMMA && __builtin_popcountll(left) > count / 4 + 3;
}

KERNEL_INLINE void cut_tails(fdl_cells cells, int64_t count, long_numbers *numbers)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    for (int64_t row = 0; row < count; row++) {
        const fdl_string cell = fdl_cells_at(cells, row);
        const size_t size = cell.size >= 16 ? cell.size - 8 : 0;
        uint64_t tail = 0;
        memcpy(&tail, cell.data + size, sizeof tail);
        const uint64_t others =
            ((tail + (0x7f - '9') * each_byte) | (tail - '0' * each_byte)) & 0x80 * each_byte;
        numbers->heads[row] = (fdl_string){cell.data, others ? 0 : size};
        numbers->tails[row] = tail;
    }
}

KERNEL uint64_t count_long_numbers(fdl_cells cells, int64_t count, uint64_t left,
                                   int64_t counts[FDL_CELL_KINDS])
{
    long_numbers numbers;
    cut_tails(cells, count, &numbers);
    uint64_t found = 0;
    for (int64_t row = 0; row + 4 <= count; row += 4) {
        uint64_t inside = 0;
        const four_cells four = load_cells(numbers.heads + row, 1, &inside);
        const number_masks masks = find_numbers(four, inside, true);
        found |= to_rows(any_of(masks.points & inside) &
                         ~any_of(masks.wrong | find_extra_zeros(four, masks)))
                 << row;
    }
    counts[FDL_CELL_FLOAT] += __builtin_popcountll(found);
    return left & ~found;
}

KERNEL uint64_t count_cells(fdl_cells cells, int64_t count, fdl_decimal decimal,
                            int64_t counts[FDL_CELL_KINDS])
{
    if (counts[FDL_CELL_TEXT] > 0)
        return count_words(cells, count, counts);
    const uint64_t left = decimal == FDL_DECIMAL_COMMA ? count_numbers(cells, count, false, counts)
                                                       : count_numbers(cells, count, true, counts);
    return may_have_long_numbers(count, left, decimal)
               ? count_long_numbers(cells, count, left, counts)
               : left;
}

/* Moves the first bit of each field to the sign of a double. */
KERNEL_INLINE __m256d to_signs(uint64_t first_bits)
{
    return _mm256_castsi256_pd(_mm256_sllv_epi64(_mm256_set1_epi64x((int64_t)first_bits),
                                                 _mm256_setr_epi64x(63, 47, 31, 15)));
}

/* For integers below 2^52. */
KERNEL_INLINE __m256d to_doubles(__m256i integers)
{
    const __m256d offset = _mm256_set1_pd(0x1p52);
    return _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(integers), offset), offset);
}

/* For whole numbers whose magnitude is below 2^51. */
KERNEL_INLINE void store_integers(__m256d values, int64_t *to)
{
    const __m256d offset = _mm256_set1_pd(0x1.8p52);
    _mm256_storeu_si256((void *)to,
                        _mm256_sub_epi64(_mm256_castpd_si256(_mm256_add_pd(values, offset)),
                                         _mm256_castpd_si256(offset)));
}

/* The digits before the point move one place on, over the point, and zeros fill the 16 places. That
 * integer and the value of the point's place are exact as doubles, so their quotient is rounded as
 * strtod() rounds. */
KERNEL_INLINE __m256d convert(four_cells cells, number_masks masks)
{
    __m256i digits, unit;
    join_digits(cells, masks.digits, masks.to_point, masks.points, &digits, &unit);
    const __m256d value = _mm256_div_pd(to_doubles(digits), to_doubles(unit));
    return _mm256_or_pd(value, _mm256_and_pd(to_signs(masks.signs), _mm256_set1_pd(-0.0)));
}

KERNEL_INLINE uint64_t store_some(fdl_cells cells, int64_t count, bool allows_point,
                                  fdl_dtype dtype, void *to)
{
    uint64_t left = fdl_first_rows(count) & ~fdl_first_rows(count / 4 * 4);
    for (int64_t row = 0; row + 4 <= count; row += 4) {
        uint64_t inside = 0;
        const four_cells four = load_cells(cells.first + row * cells.stride, cells.stride, &inside);
        const number_masks masks = find_numbers(four, inside, allows_point);
        /* An integer type has no empty value, and in a float type the integer -0 is 0. */
        const uint64_t wrong =
            masks.wrong | (dtype == FDL_INT64 ? ~inside & FIRST_BITS
                                              : cells_equal(four, '0') & masks.signs << 1 &
                                                    ~((masks.points & inside) >> 1));
        if (__builtin_expect(wrong != 0, false)) {
            left |= to_rows(any_of(wrong)) << row;
            if (any_of(wrong) == LAST_BITS)
                continue;
        }
        __m256d values = convert(four, masks);
        if (dtype == FDL_INT64) {
            store_integers(values, (int64_t *)to + row);
        } else {
            values = _mm256_blendv_pd(values, _mm256_set1_pd(NAN), to_signs(~inside));
            if (dtype == FDL_FLOAT64)
                _mm256_storeu_pd((double *)to + row, values);
            else
                _mm_storeu_ps((float *)to + row, _mm256_cvtpd_ps(values));
        }
    }
    return left;
}

KERNEL uint64_t store_long_numbers(fdl_cells cells, int64_t count, uint64_t left, fdl_dtype dtype,
                                   void *to)
{
    long_numbers numbers;
    cut_tails(cells, count, &numbers);
    int64_t heads[FDL_MAX_CELL_ROWS];
    uint16_t points[FDL_MAX_CELL_ROWS];
    uint64_t found = 0;
    for (int64_t row = 0; row + 4 <= count; row += 4) {
        uint64_t inside = 0;
        const four_cells four = load_cells(numbers.heads + row, 1, &inside);
        number_masks masks = find_numbers(four, inside, true);
        found |= to_rows(any_of(masks.points & inside) & ~any_of(masks.wrong)) << row;
        memcpy(points + row, &masks.points, sizeof masks.points);
        /* With the last digit as the unit, the head is an integer. */
        masks.points = (inside | FIRST_BITS) & ~(inside >> 1 & ~LAST_BITS);
        masks.signs = 0;
        store_integers(convert(four, masks), heads + row);
    }
    for (; found; found &= found - 1) {
        const int row = __builtin_ctzll(found);
        const fdl_string head = numbers.heads[row];
        const int64_t places = (int64_t)head.size + 7 - __builtin_ctz(points[row]);
        const uint64_t digits =
            (uint64_t)heads[row] * 100000000 + fdl_join_digits(numbers.tails[row]);
        double value = 0;
        if (heads[row] >= (int64_t)(UINT64_MAX / 100000000) ||
            !fdl_scale_decimal(digits, -places, &value))
            continue;
        value *= 1 - 2 * (head.data[0] == '-');
        if (dtype == FDL_FLOAT64)
            ((double *)to)[row] = value;
        else
            ((float *)to)[row] = (float)value;
        left &= ~(UINT64_C(1) << row);
    }
    return left;
}

KERNEL uint64_t store_cells(fdl_cells cells, int64_t count, fdl_decimal decimal, fdl_dtype dtype,
                            void *to)
{
    if (dtype == FDL_INT64)
        return store_some(cells, count, false, FDL_INT64, to);
    if (dtype != FDL_FLOAT64 && dtype != FDL_FLOAT32)
        return fdl_first_rows(count);
    const bool allows_point = decimal != FDL_DECIMAL_COMMA;
    const uint64_t left = dtype == FDL_FLOAT64
                              ? store_some(cells, count, allows_point, FDL_FLOAT64, to)
                              : store_some(cells, count, allows_point, FDL_FLOAT32, to);
    return may_have_long_numbers(count, left, decimal)
               ? store_long_numbers(cells, count, left, dtype, to)
               : left;
}

#endif
