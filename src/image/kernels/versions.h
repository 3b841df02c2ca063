/* The versions of each kernel, by instruction set. A vector version calls the plain C version for
 * the shapes that it does not cover. */
#ifndef FDL_IMAGE_KERNELS_VERSIONS_H
#define FDL_IMAGE_KERNELS_VERSIONS_H

#include "image/kernels/kernels.h"
#include "image/kernels/pixels.h"
#include "image/kernels/taps.h"

#define FDL_DECLARE_KERNELS(isa)                                                                  \
    void fdl_rows_to_columns_##isa(const uint8_t *const *rows, size_t length,                     \
                                   fdl_strip_column *columns);                                    \
    void fdl_filter_columns_##isa(const fdl_taps *taps, int channels,                             \
                                  const fdl_strip_column *from, fdl_strip_column *to);            \
    void fdl_columns_to_rows_##isa(const fdl_strip_column *columns, size_t length, int16_t *rows, \
                                   size_t stride);                                                \
    void fdl_filter_rows_##isa(const fdl_taps *taps, int output, const int16_t *const *rows,      \
                               size_t length, uint8_t *to);                                       \
    int fdl_decode_huffman_##isa(struct fdl_bit_readers *readers);                                \
    void fdl_inverse_dct_##isa(int16_t *coefficients, size_t count, const int16_t *steps,         \
                               uint8_t *to, size_t stride);                                       \
    void fdl_upsample_##isa(const uint8_t *near, const uint8_t *far, size_t count, bool tall,     \
                            uint8_t *to);                                                         \
    void fdl_ycc_to_rgb_##isa(const uint8_t *luma, const uint8_t *blue, const uint8_t *red,       \
                              size_t count, uint8_t *to);                                         \
    void fdl_copy_mirrored_##isa(const fdl_view *from, const fdl_view *to);                       \
    void fdl_normalize_##isa(const fdl_normalize *normalize, const fdl_view *from, void *to)

FDL_DECLARE_KERNELS(c);
FDL_DECLARE_KERNELS(avx2);
FDL_DECLARE_KERNELS(avx512); /* has only some of them, and takes the others from AVX2 */

void fdl_filter_windows_avx512(const struct fdl_windows *windows, const uint8_t *const *rows,
                               int16_t *to, size_t stride);
void fdl_normalize_rows_avx512(const fdl_normalize *normalize, const fdl_view *from, void *to);
uint8_t *fdl_unstuff_avx512(const uint8_t **from, const uint8_t *end, uint8_t *to);
uint64_t fdl_decode_lanes_avx512(struct fdl_bit_readers *readers);

#endif
