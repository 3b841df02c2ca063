/* The resize kernels in plain C, which define the arithmetic. A quick sum fits a 16-bit vector
 * lane: each product is rounded by itself, and has half the scale of a fine value, which leaves
 * headroom for bicubic overshoot. */
#include "core/base.h"
#include "image/kernels/versions.h"

static inline int32_t rounded(int32_t sum, int shift)
{
    return (sum + (1 << shift >> 1)) >> shift;
}

static inline void add_products(const fdl_taps *taps, int32_t *sums, const int16_t *values,
                                size_t count, int32_t weight)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += taps->arithmetic == FDL_EXACT ? (values[i] >> FDL_FINE_BITS) * weight
                                                 : rounded(values[i] * weight, 15);
}

static inline int16_t fine_of(const fdl_taps *taps, int32_t sum)
{
    const int32_t fine =
        taps->arithmetic == FDL_EXACT ? rounded(sum, FDL_EXACT) * (1 << FDL_FINE_BITS) : 2 * sum;
    return (int16_t)FDL_CLAMP(fine, 0, FDL_FINE_WHITE);
}

void fdl_rows_to_columns_c(const uint8_t *const *rows, size_t length, fdl_strip_column *columns)
{
    for (size_t i = 0; i < length; i++)
        for (int row = 0; row < FDL_STRIP_ROWS; row++)
            columns[i].fine[row] = (int16_t)(rows[row][i] << FDL_FINE_BITS);
}

void fdl_filter_columns_c(const fdl_taps *taps, int channels, const fdl_strip_column *from,
                          fdl_strip_column *to)
{
    for (int output = 0; output < taps->outputs; output++) {
        const int32_t *weights = fdl_taps_weights(taps, output);
        const fdl_strip_column *inputs = from + (ptrdiff_t)taps->starts[output] * channels;
        for (int channel = 0; channel < channels; channel++, to++) {
            int32_t sums[FDL_STRIP_ROWS] = {0};
            for (ptrdiff_t tap = 0; tap < taps->count; tap++)
                add_products(taps, sums, inputs[tap * channels + channel].fine, FDL_STRIP_ROWS,
                             weights[tap]);
            for (int row = 0; row < FDL_STRIP_ROWS; row++)
                to->fine[row] = fine_of(taps, sums[row]);
        }
    }
}

void fdl_columns_to_rows_c(const fdl_strip_column *columns, size_t length, int16_t *rows,
                           size_t stride)
{
    for (size_t row = 0; row < FDL_STRIP_ROWS; row++)
        for (size_t i = 0; i < length; i++)
            rows[row * stride + i] = columns[i].fine[row];
}

void fdl_filter_rows_c(const fdl_taps *taps, int output, const int16_t *const *rows, size_t length,
                       uint8_t *to)
{
    const int32_t *weights = fdl_taps_weights(taps, output);
    for (size_t first = 0; first < length; first += 64) {
        int32_t sums[64] = {0};
        const size_t count = FDL_MIN(length - first, FDL_LENGTH(sums));
        for (int tap = 0; tap < taps->count; tap++)
            add_products(taps, sums, rows[tap] + first, count, weights[tap]);
        for (size_t i = 0; i < count; i++)
            to[first + i] = (uint8_t)rounded(fine_of(taps, sums[i]), FDL_FINE_BITS);
    }
}
