/* The description of a baseline JPEG that the block decoders use, and the arithmetic that gives
 * exactly the same pixels as libjpeg-turbo. This header is both C and OpenCL C.
 *
 * An MCU (minimum coded unit) is the smallest group of 8 x 8 blocks that covers all components. */
#ifndef FDL_IMAGE_JPEG_FRAME_H
#define FDL_IMAGE_JPEG_FRAME_H

enum {
    FDL_MAX_CODE = 16,
    FDL_MAX_DC_BITS = 11, /* the most coefficient bits that follow a code */
    FDL_MAX_AC_BITS = 10,
    FDL_SIXTEEN_ZEROS = 0xf0, /* the ZRL symbol; any other AC symbol of size 0 ends its block */
    FDL_FIRST_RESTART = 0xd0, /* the first of eight restart markers, which are used in rotation */
    FDL_END_OF_IMAGE = 0xd9,
    /* An indexed file's limit on the root of the sum of a block's squared coefficients. Real pixels
     * give at most 1,024, and coarse quantisation adds to that. From 2,048 on, inverse DCTs that
     * use 16-bit vector lanes may overflow, each in a different way. */
    FDL_MAX_ENERGY = 2000,
};

static inline int fdl_is_restart(int marker)
{
    return (marker & ~7) == FDL_FIRST_RESTART;
}

/* A canonical Huffman code. `limits` and `offsets` are indexed by code length. */
typedef struct fdl_huffman {
    int limits[FDL_MAX_CODE + 1];  /* one more than the last code */
    int offsets[FDL_MAX_CODE + 1]; /* added to a code to give its index in `symbols` */
    unsigned char symbols[256];
} fdl_huffman;

/* An MCU has `across` by `down` luma blocks, row by row, and then one block for each chroma
 * component. */
typedef struct fdl_jpeg_frame {
    int width, height;
    int components; /* 1 or 3 */
    int across, down;
    int mcu_blocks; /* blocks in an MCU, over all components */
    int mcu_columns, mcu_rows;
    int restart_interval; /* in MCUs; 0 for none */
    int scan_start;       /* an offset in the file */
    int dc_tables[3], ac_tables[3];
    fdl_huffman tables[4]; /* two for DC, then two for AC */
    short steps[3][64];    /* the quantisation tables, row by row */
} fdl_jpeg_frame;

/* For each coefficient in stream order, its row-major position in the block. */
/* clang-format off */
#define FDL_ZIGZAG {                                                \
     0,  1,  8, 16,  9,  2,  3, 10, 17, 24, 32, 25, 18, 11,  4,  5, \
    12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13,  6,  7, 14, 21, 28, \
    35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51, \
    58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63}
/* clang-format on */

/* The inverse DCT transforms the columns and then the rows, and shifts right by these amounts after
 * each step. Its cosines have 13 fractional bits. */
enum {
    FDL_IDCT_FIRST_SHIFT = 11,
    FDL_IDCT_SECOND_SHIFT = 18,
};

/* Outputs n and 7 - n are the sum and the difference of the even and odd inputs' contributions. */
/* clang-format off */
#define FDL_IDCT_EVEN {{8192, 10703, 8192, 4433}, {8192, 4433, -8192, -10704}, \
                       {8192, -4433, -8192, 10704}, {8192, -10703, 8192, -4433}}
#define FDL_IDCT_ODD {{11363, 9633, 6437, 2260}, {9633, -2259, -11362, -6436}, \
                      {6437, -11362, 2261, 9633}, {2260, -6436, 9633, -11363}}
/* clang-format on */

/* A file that could overflow here gets no index; see FDL_MAX_ENERGY. If an index comes with such a
 * file all the same, this arithmetic wraps around, and vector code may clip instead. */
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

/* The formulas for colour are macros, so that a device can apply them to vectors. */

/* Upsamples chroma for an even or odd column, from the nearest sample and the next nearest. Each
 * input is 3 times the nearest row plus the next nearest row. Those are the same row unless `tall`,
 * which means that chroma is also subsampled vertically. */
#define FDL_UPSAMPLED(nearest, neighbour, odd, tall) \
    ((3 * (nearest) + (neighbour) + ((tall) ? 8 - (odd) : 4 + 4 * (odd))) >> 4)

/* These take chroma less 128, and give levels that are not yet clipped. */
#define FDL_RED(luma, cr) ((luma) + ((91881 * (cr) + 32768) >> 16))
#define FDL_GREEN(luma, cb, cr) ((luma) + ((-22554 * (cb)-46802 * (cr) + 32768) >> 16))
#define FDL_BLUE(luma, cb) ((luma) + ((116130 * (cb) + 32768) >> 16))

static inline void fdl_ycc_to_rgb(int luma, int blue, int red, unsigned char *rgb)
{
    rgb[0] = fdl_clip_level(FDL_RED(luma, red - 128));
    rgb[1] = fdl_clip_level(FDL_GREEN(luma, blue - 128, red - 128));
    rgb[2] = fdl_clip_level(FDL_BLUE(luma, blue - 128));
}

/* A seek point packs a bit position in the scan, and the DC predictors at that position, into 64
 * bits. See docs/seek.md. */
enum {
    FDL_SEEK_BIT_BITS = 28,
    FDL_SEEK_DC_BITS = 12,
};

static inline unsigned long fdl_seek_pack(int position, int luma, int blue, int red)
{
    const unsigned long mask = (1 << FDL_SEEK_DC_BITS) - 1;
    const unsigned long dc = ((unsigned long)luma & mask) |
                             ((unsigned long)blue & mask) << FDL_SEEK_DC_BITS |
                             (unsigned long)red << 2 * FDL_SEEK_DC_BITS;
    return (unsigned long)position | dc << FDL_SEEK_BIT_BITS;
}

/* In bits. */
static inline int fdl_seek_position(unsigned long point)
{
    return (int)(point & ((1UL << FDL_SEEK_BIT_BITS) - 1));
}

static inline int fdl_seek_byte(unsigned long point)
{
    return fdl_seek_position(point) >> 3;
}

static inline int fdl_seek_bit(unsigned long point)
{
    return (int)(point & 7);
}

/* Returns the offset just past the last byte that has bits before the point. */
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
