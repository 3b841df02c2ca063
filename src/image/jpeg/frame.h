/* A baseline JPEG as the block decoders see it, and the arithmetic that gives libjpeg-turbo's very
 * pixels. It is both C and OpenCL C. */
#ifndef FDL_IMAGE_JPEG_FRAME_H
#define FDL_IMAGE_JPEG_FRAME_H

enum {
    FDL_MAX_CODE = 16,
    FDL_MAX_DC_BITS = 11, /* that follow a code */
    FDL_MAX_AC_BITS = 10,
    FDL_SIXTEEN_ZEROS = 0xf0, /* a symbol; any other without bits ends its block */
    FDL_FIRST_RESTART = 0xd0, /* of eight markers, which take turns */
};

static inline int fdl_is_restart(int marker)
{
    return (marker & ~7) == FDL_FIRST_RESTART;
}

/* A canonical Huffman code. Both arrays are by length. */
typedef struct fdl_huffman {
    int limits[FDL_MAX_CODE + 1];  /* one more than the last code */
    int offsets[FDL_MAX_CODE + 1]; /* from a code to its place in `symbols` */
    unsigned char symbols[256];
} fdl_huffman;

/* An MCU has `across` by `down` blocks of luma, row by row, and then one of each chroma. */
typedef struct fdl_jpeg_frame {
    int width, height;
    int components; /* 1 or 3 */
    int across, down;
    int mcu_blocks; /* of all components */
    int mcu_columns, mcu_rows;
    int restart_interval; /* in MCUs; 0 for none */
    int scan_start;       /* in the file */
    int dc_tables[3], ac_tables[3];
    fdl_huffman tables[4]; /* two for DC, then two for AC */
    short steps[3][64];    /* of quantisation, row by row */
} fdl_jpeg_frame;

/* Where each coefficient of a stream lies in its block, row by row. */
/* clang-format off */
#define FDL_ZIGZAG {                                                \
     0,  1,  8, 16,  9,  2,  3, 10, 17, 24, 32, 25, 18, 11,  4,  5, \
    12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13,  6,  7, 14, 21, 28, \
    35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51, \
    58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63}
/* clang-format on */

/* The inverse DCT goes down the columns and then along the rows, and drops these bits after each.
 * Its cosines have 13 bits of fraction. */
enum {
    FDL_IDCT_FIRST_SHIFT = 11,
    FDL_IDCT_SECOND_SHIFT = 18,
};

/* Outputs n and 7 - n are the sum and the difference of what the even and odd inputs give. */
/* clang-format off */
#define FDL_IDCT_EVEN {{8192, 10703, 8192, 4433}, {8192, 4433, -8192, -10704}, \
                       {8192, -4433, -8192, 10704}, {8192, -10703, 8192, -4433}}
#define FDL_IDCT_ODD {{11363, 9633, 6437, 2260}, {9633, -2259, -11362, -6436}, \
                      {6437, -11362, 2261, 9633}, {2260, -6436, 9633, -11363}}
/* clang-format on */

/* Only a damaged stream can overflow, and then it wraps. */
static inline void fdl_idct_line(const short *from, int from_step, short *to, int to_step,
                                 int shift)
{
    const short evens[4][4] = FDL_IDCT_EVEN, odds[4][4] = FDL_IDCT_ODD;
    for (int n = 0; n < 4; n++) {
        unsigned even = 1U << (shift - 1), odd = 0;
        for (int i = 0, at = 0; i < 4; i++, at += 2 * from_step) {
            even += (unsigned)(evens[n][i] * from[at]);
            odd += (unsigned)(odds[n][i] * from[at + from_step]);
        }
        const int first = n * to_step, last = (7 - n) * to_step;
        to[first] = (short)((int)(even + odd) >> shift);
        to[last] = (short)((int)(even - odd) >> shift);
    }
}

static inline unsigned char fdl_clip_level(int level)
{
    return (unsigned char)(level < 0 ? 0 : level > 255 ? 255 : level);
}

/* Chroma for an even or odd column, from its own sample and the next nearest. Each is three parts
 * of the nearest row and one of the next, which is the same row unless it is `tall`. */
static inline int fdl_upsampled(int own, int neighbour, int odd, int tall)
{
    return (3 * own + neighbour + (tall ? 8 - odd : 4 + 4 * odd)) >> 4;
}

static inline void fdl_ycc_to_rgb(int luma, int blue, int red, unsigned char *rgb)
{
    blue -= 128;
    red -= 128;
    rgb[0] = fdl_clip_level(luma + ((91881 * red + 32768) >> 16));
    rgb[1] = fdl_clip_level(luma + ((-22554 * blue - 46802 * red + 32768) >> 16));
    rgb[2] = fdl_clip_level(luma + ((116130 * blue + 32768) >> 16));
}

/* A place in the scan, with the DC predictors that hold there, in 64 bits: see docs/seek.md. */
enum {
    FDL_SEEK_BIT_BITS = 28,
    FDL_SEEK_DC_BITS = 12,
};

static inline int fdl_seek_byte(unsigned long point)
{
    return (int)(point & ((1UL << FDL_SEEK_BIT_BITS) - 1)) >> 3;
}

static inline int fdl_seek_bit(unsigned long point)
{
    return (int)(point & 7);
}

/* Where the bytes end that hold all bits before the point. */
static inline int fdl_seek_end(unsigned long point)
{
    return fdl_seek_byte(point) + (fdl_seek_bit(point) > 0);
}

static inline int fdl_seek_dc(unsigned long point, int component)
{
    const int above = (2 - component) * FDL_SEEK_DC_BITS;
    return (int)((long)(point << above) >> (64 - FDL_SEEK_DC_BITS));
}

#endif
