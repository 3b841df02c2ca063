/* The function table of inner loops. Every instruction set gives the same bytes as plain C. */
#ifndef FDL_IMAGE_KERNELS_KERNELS_H
#define FDL_IMAGE_KERNELS_KERNELS_H

#include "core/cpu.h"
#include "image/view.h"

struct fdl_normalize;
struct fdl_bit_readers;
struct fdl_taps;
struct fdl_windows;

/* The JPEG kernels may read this many values or pixels beyond either end of a row. They may also
 * write past its end, up to the next multiple of this many. */
#define FDL_ROW_SLACK 64

/* Resizing works on `fine` values, which are levels with a fraction. It transposes strips of rows,
 * so that filtering along a row can use whole vectors. */
#define FDL_FINE_BITS 7
#define FDL_FINE_WHITE (UINT8_MAX << FDL_FINE_BITS)
#define FDL_STRIP_ROWS 16

_Static_assert(FDL_STRIP_ROWS <= FDL_MADE_ROWS, "a strip's rows are read together");

#define FDL_MIN_ROW_PIXELS 16

/* One channel of one pixel, in each row of a strip. */
typedef struct fdl_strip_column {
    _Alignas(32) int16_t fine[FDL_STRIP_ROWS];
} fdl_strip_column;

typedef struct fdl_kernels {
    /* Turns `length` bytes of each of the strip's rows into as many columns. */
    void (*rows_to_columns)(const uint8_t *const *rows, size_t length, fdl_strip_column *columns);

    /* Gives `channels` columns for each output of `taps`. */
    void (*filter_columns)(const struct fdl_taps *taps, int channels, const fdl_strip_column *from,
                           fdl_strip_column *to);

    /* `length` is a multiple of FDL_STRIP_ROWS, and so is `stride`, which counts values. */
    void (*columns_to_rows)(const fdl_strip_column *columns, size_t length, int16_t *rows,
                            size_t stride);

    /* Does the work of those three for FDL_WINDOW_ROWS rows. NULL without AVX-512. */
    void (*filter_windows)(const struct fdl_windows *windows, const uint8_t *const *rows,
                           int16_t *to, size_t stride);

    /* Gives `length` bytes of one output of `taps`, from a row for each of its taps. */
    void (*filter_rows)(const struct fdl_taps *taps, int output, const int16_t *const *rows,
                        size_t length, uint8_t *to);

    /* fdl_pixels_copy() from a mirrored view. */
    void (*copy_mirrored)(const fdl_view *from, const fdl_view *to);

    /* fdl_pixels_normalize(). */
    void (*normalize)(const struct fdl_normalize *normalize, const fdl_view *from, void *to);

    /* The same for RGB bytes that are at least FDL_MIN_ROW_PIXELS wide. It reads each row once, and
     * allows a maker. NULL without AVX-512. */
    void (*normalize_rows)(const struct fdl_normalize *normalize, const fdl_view *from, void *to);

    /* fdl_unstuff(). */
    uint8_t *(*unstuff)(const uint8_t **from, const uint8_t *end, uint8_t *to);

    /* fdl_bit_readers_run() on all the readers. */
    int (*decode_huffman)(struct fdl_bit_readers *readers);

    /* Runs FDL_LANES readers until some of them end, and returns a bit for each of those. A reader
     * whose end is 0 is idle, and the result is 0 if all are. NULL without AVX-512. */
    uint64_t (*decode_lanes)(struct fdl_bit_readers *readers);

    /* Turns `count` blocks into 8 rows of samples, and zeroes their coefficients. The coefficients
     * and `steps` are aligned, and come in pairs of blocks: see fdl_coefficient_offset(). */
    void (*inverse_dct)(int16_t *coefficients, size_t count, const int16_t *steps, uint8_t *to,
                        size_t stride);

    /* Doubles `count` samples of chroma by FDL_UPSAMPLED(). */
    void (*upsample)(const uint8_t *near, const uint8_t *far, size_t count, bool tall, uint8_t *to);

    void (*ycc_to_rgb)(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                       uint8_t *to);
} fdl_kernels;

/* The fastest function table that uses no instructions above `isa`. It lives as long as the
 * program. */
const fdl_kernels *fdl_kernels_for(fdl_isa isa);

#endif
