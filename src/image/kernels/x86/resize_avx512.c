/* The resize kernels in AVX-512. See windows.h for the pass across. */
#include "image/kernels/versions.h"
#include "image/kernels/windows.h"
#include "image/kernels/x86/avx512.h"
#include "image/kernels/x86/resize_loops.h"

typedef struct window {
    __m512i low, high; /* a narrow one has only the first */
} window;

/* Loads the window at `start` of each row. Bytes past the row's end are not touched. */
FDL_AVX512_INLINE void load_windows(const fdl_windows *windows, const uint8_t *const *rows,
                                    size_t start, window to[FDL_WINDOW_ROWS])
{
    const size_t left = windows->row_size - start;
    const size_t first = FDL_MIN(left, FDL_NARROW_WINDOW);
    for (int row = 0; row < FDL_WINDOW_ROWS; row++) {
        to[row].low = to[row].high =
            _mm512_maskz_loadu_epi8(fdl_first_bytes(first), rows[row] + start);
        if (windows->wide)
            to[row].high =
                _mm512_maskz_loadu_epi8(fdl_first_bytes(left - first), rows[row] + start + first);
    }
}

/* The CPU's own prefetcher does not keep up with several rows at a time. So each group asks for its
 * window in the rows of the next call, on the guess that all rows are evenly spaced. */
FDL_AVX512_INLINE void prefetch_next_rows(const uint8_t *const *rows, size_t start)
{
    const ptrdiff_t distance = FDL_WINDOW_ROWS * (rows[1] - rows[0]);
    for (int row = 0; row < FDL_WINDOW_ROWS; row++)
        __builtin_prefetch(rows[row] + start + distance);
}

FDL_AVX512_INLINE __m512i pick(window from, bool wide, __mmask64 wanted, __m512i places)
{
    return wide ? _mm512_maskz_permutex2var_epi8(wanted, from.low, places, from.high)
                : _mm512_maskz_permutexvar_epi8(wanted, places, from.low);
}

FDL_AVX512_INLINE void filter_quickly(fdl_windows windows, const uint8_t *const *restrict rows,
                                      int16_t *restrict to, size_t stride)
{
    const __m512i *vectors = (const __m512i *)windows.vectors;
    for (size_t group = 0; group < windows.groups; group++, to += windows.group_size) {
        window inputs[FDL_WINDOW_ROWS];
        prefetch_next_rows(rows, windows.starts[group]);
        load_windows(&windows, rows, windows.starts[group], inputs);
        sums sum[FDL_WINDOW_ROWS] = {0};
        __m512i places = *vectors++;
        for (int tap = 0; tap < windows.rounds; tap++, vectors++) {
            for (int row = 0; row < FDL_WINDOW_ROWS; row++) {
                const __m512i levels = pick(inputs[row], windows.wide, UINT64_MAX / 3, places);
                sum[row].all = _mm512_add_epi16(
                    sum[row].all,
                    _mm512_mulhrs_epi16(_mm512_slli_epi16(levels, FDL_FINE_BITS), *vectors));
            }
            places = _mm512_add_epi16(places, _mm512_set1_epi16((int16_t)windows.channels));
        }
        for (size_t row = 0; row < FDL_WINDOW_ROWS; row++)
            _mm512_storeu_si512(to + row * stride, fine_of(sum[row], false));
    }
}

/* `parts` has a sum for each byte of the weights. */
FDL_AVX512_INLINE __m256i join_parts(const __m512i parts[FDL_WEIGHT_BYTES])
{
    __m512i sum = _mm512_set1_epi32(1 << (FDL_EXACT - 1));
    for (unsigned i = 0; i < FDL_WEIGHT_BYTES; i++)
        sum = _mm512_add_epi32(sum, _mm512_slli_epi32(parts[i], 8 * i));
    const __m256i levels = _mm512_cvtepi32_epi16(_mm512_srai_epi32(sum, FDL_EXACT));
    return _mm256_slli_epi16(_mm256_min_epi16(_mm256_max_epi16(levels, _mm256_setzero_si256()),
                                              _mm256_set1_epi16(UINT8_MAX)),
                             FDL_FINE_BITS);
}

FDL_AVX512_INLINE void filter_exactly(fdl_windows windows, const uint8_t *const *restrict rows,
                                      int16_t *restrict to, size_t stride)
{
    const __m512i *vectors = (const __m512i *)windows.vectors;
    for (size_t group = 0; group < windows.groups; group++, to += windows.group_size) {
        __m512i parts[FDL_WINDOW_ROWS][FDL_WEIGHT_BYTES] = {0};
        const __m512i places = *vectors++;
        size_t start = windows.starts[group];
        prefetch_next_rows(rows, start);
        for (int round = 0; round < windows.rounds; round++, vectors += FDL_WEIGHT_BYTES) {
            window inputs[FDL_WINDOW_ROWS];
            load_windows(&windows, rows, start, inputs);
            start += FDL_WINDOW_TAPS * (size_t)windows.channels;
#pragma GCC unroll 4
            for (int row = 0; row < FDL_WINDOW_ROWS; row++) {
                const __m512i levels = pick(inputs[row], windows.wide, UINT64_MAX, places);
#pragma GCC unroll 3
                for (int i = 0; i < FDL_WEIGHT_BYTES; i++)
                    parts[row][i] = _mm512_dpbusd_epi32(parts[row][i], levels, vectors[i]);
            }
        }
#pragma GCC unroll 4
        for (size_t row = 0; row < FDL_WINDOW_ROWS; row++)
            _mm256_storeu_si256((void *)(to + row * stride), join_parts(parts[row]));
    }
}

static inline fdl_windows with_width(const fdl_windows *windows, bool wide)
{
    fdl_windows copy = *windows;
    copy.wide = wide;
    return copy;
}

FDL_AVX512 void fdl_filter_windows_avx512(const fdl_windows *windows, const uint8_t *const *rows,
                                          int16_t *to, size_t stride)
{
    if (windows->exact && windows->wide)
        filter_exactly(with_width(windows, true), rows, to, stride);
    else if (windows->exact)
        filter_exactly(with_width(windows, false), rows, to, stride);
    else if (windows->wide)
        filter_quickly(with_width(windows, true), rows, to, stride);
    else
        filter_quickly(with_width(windows, false), rows, to, stride);
}

FDL_AVX512 void fdl_filter_rows_avx512(const fdl_taps *taps, int output, const int16_t *const *rows,
                                       size_t length, uint8_t *to)
{
    if (length >= (size_t)MAX_VECTORS * LANES)
        filter_rows_by_count(taps, output, rows, length, to);
    else if (length >= (size_t)2 * LANES && taps->arithmetic == FDL_EXACT)
        filter_rows(*taps, true, 2, output, rows, length, to);
    else
        fdl_filter_rows_avx2(taps, output, rows, length, to);
}
