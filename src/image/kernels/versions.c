#include "image/kernels/versions.h"

#include "image/jpeg/codes.h"

static const fdl_kernels plain = {
    .rows_to_columns = fdl_rows_to_columns_c,
    .filter_columns = fdl_filter_columns_c,
    .columns_to_rows = fdl_columns_to_rows_c,
    .filter_rows = fdl_filter_rows_c,
    .copy_mirrored = fdl_copy_mirrored_c,
    .normalize = fdl_normalize_c,
    .unstuff = fdl_unstuff,
    .decode_huffman = fdl_decode_huffman_c,
    .inverse_dct = fdl_inverse_dct_c,
    .upsample = fdl_upsample_c,
    .ycc_to_rgb = fdl_ycc_to_rgb_c,
};

#ifdef __x86_64__
static const fdl_kernels avx2 = {
    .rows_to_columns = fdl_rows_to_columns_avx2,
    .filter_columns = fdl_filter_columns_avx2,
    .columns_to_rows = fdl_columns_to_rows_avx2,
    .filter_rows = fdl_filter_rows_avx2,
    .copy_mirrored = fdl_copy_mirrored_avx2,
    .normalize = fdl_normalize_avx2,
    .unstuff = fdl_unstuff,
    .decode_huffman = fdl_decode_huffman_avx2,
    .inverse_dct = fdl_inverse_dct_avx2,
    .upsample = fdl_upsample_avx2,
    .ycc_to_rgb = fdl_ycc_to_rgb_avx2,
};

static const fdl_kernels avx512 = {
    .rows_to_columns = fdl_rows_to_columns_avx2,
    .filter_columns = fdl_filter_columns_avx2,
    .columns_to_rows = fdl_columns_to_rows_avx2,
    .filter_windows = fdl_filter_windows_avx512,
    .filter_rows = fdl_filter_rows_avx512,
    .copy_mirrored = fdl_copy_mirrored_avx2,
    .normalize = fdl_normalize_avx2,
    .normalize_rows = fdl_normalize_rows_avx512,
    .unstuff = fdl_unstuff_avx512,
    .decode_huffman = fdl_decode_huffman_avx2,
    .decode_lanes = fdl_decode_lanes_avx512,
    .inverse_dct = fdl_inverse_dct_avx512,
    .upsample = fdl_upsample_avx512,
    .ycc_to_rgb = fdl_ycc_to_rgb_avx512,
};
#endif

const fdl_kernels *fdl_kernels_for(fdl_isa isa)
{
#ifdef __x86_64__
    if (isa >= FDL_ISA_AVX512)
        return &avx512;
    if (isa >= FDL_ISA_AVX2)
        return &avx2;
#endif
    return &plain;
}
