/* The block decoder's kernels in plain C. */
#include "image/jpeg/bit_readers.h"
#include "image/kernels/versions.h"

int fdl_decode_huffman_c(fdl_bit_readers *readers)
{
    return fdl_bit_readers_run(readers, 0, FDL_BIT_READERS);
}

/* Each step does the same to all values of a row, so that compilers can vectorise it. */
void fdl_inverse_dct_c(int16_t *coefficients, size_t count, const int16_t *steps, uint8_t *to,
                       size_t stride)
{
    for (size_t block = 0; block < count; block++) {
        int16_t *current = coefficients + block / 2 * 128 + block % 2 * 8, first[8][8],
                second[8][8];
        int16_t products[8][8], ranked[8][8];
        for (size_t i = 0; i < 8; i++) {
            for (size_t x = 0; x < 8; x++)
                products[i][x] = (int16_t)(current[16 * i + x] * steps[16 * i + x]);
            memset(current + 16 * i, 0, sizeof products[i]);
        }
        for (size_t y = 0; y < 8; y += 2) {
            for (size_t x = 0; x < 8; x++) {
                ranked[y][x] = ((int16_t *)products)[8 * y + 2 * x];
                ranked[y + 1][x] = ((int16_t *)products)[8 * y + 2 * x + 1];
            }
        }
        for (int y = 0; y < 8; y++)
            memcpy(first[y], ranked[fdl_line_rank(y)], sizeof first[y]);
        for (size_t x = 0; x < 8; x++)
            fdl_idct_line((int16_t *)first + x, 8, (int16_t *)second + x, 8, FDL_IDCT_FIRST_SHIFT);
        for (int x = 0; x < 8; x++)
            for (size_t y = 0; y < 8; y++)
                first[x][y] = second[y][fdl_line_rank(x)];
        for (size_t y = 0; y < 8; y++)
            fdl_idct_line((int16_t *)first + y, 8, (int16_t *)second + y, 8, FDL_IDCT_SECOND_SHIFT);
        for (size_t y = 0; y < 8; y++)
            for (size_t x = 0; x < 8; x++)
                to[y * stride + 8 * block + x] = fdl_clip_level(second[x][y] + 128);
    }
}

void fdl_upsample_c(const uint8_t *near, const uint8_t *far, size_t count, bool tall,
                    uint8_t *restrict to)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const int current = 3 * near[i] + far[i];
        to[2 * i] = (uint8_t)FDL_UPSAMPLED(current, 3 * near[i - 1] + far[i - 1], 0, tall);
        to[2 * i + 1] = (uint8_t)FDL_UPSAMPLED(current, 3 * near[i + 1] + far[i + 1], 1, tall);
    }
}

void fdl_ycc_to_rgb_c(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                      uint8_t *restrict to)
{
    for (size_t i = 0; i < count; i++)
        fdl_ycc_to_rgb(luma[i], blue[i], red[i], to + 3 * i);
}
