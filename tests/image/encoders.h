/* Making image files, and editing them. Results are in test_memory(). */
#ifndef FDL_TESTS_IMAGE_ENCODERS_H
#define FDL_TESTS_IMAGE_ENCODERS_H

#include "image/codecs/bytes.h"
#include "image/view.h"

#define LITERAL(text) ((fdl_bytes){(const uint8_t *)(text), sizeof(text) - 1})

typedef struct jpeg_recipe {
    int sampling_x, sampling_y; /* luma samples for each of chroma; 0 means 1 */
    int quality;                /* 0 means 90 */
    int restart_interval;
    bool progressive, arithmetic, optimized, ycck;
    bool scan_per_component;
    bool scan_per_coefficient; /* progressive, with 2 * 64 scans for each component */
    fdl_bytes exif;            /* the content of an APP1 segment */
} jpeg_recipe;

/* From 1, 3 or 4 (CMYK) channels. */
fdl_bytes encode_jpeg(fdl_view picture, jpeg_recipe recipe);

typedef struct png_recipe {
    bool interlaced;
    bool palette; /* for one channel of depth 1, whose value i then shows as (i, 255 - i, 7) */
    fdl_bytes exif;
    bool exif_after_pixels;
} png_recipe;

/* With 2 or 4 channels, the last is alpha. */
fdl_bytes encode_png(fdl_view picture, png_recipe recipe);

typedef struct webp_recipe {
    bool lossy;
    fdl_bytes exif;
    int margin; /* even; makes an animation whose first frame is inset so far from the top left */
} webp_recipe;

/* From 3 or 4 channels. */
fdl_bytes encode_webp(fdl_view picture, webp_recipe recipe);

/* EXIF data with a JPEG's prefix, which holds another tag and then the orientation. */
fdl_bytes exif_with_orientation(int orientation, bool big_endian);

/* A copy, with `removed` bytes at `offset` replaced by `inserted`. */
fdl_bytes edited(fdl_bytes file, size_t offset, size_t removed, fdl_bytes inserted);
fdl_bytes join(fdl_bytes first, fdl_bytes second);
fdl_bytes cut_to(fdl_bytes file, size_t size);

/* Where `text` first stands, which it must. */
size_t offset_of(fdl_bytes file, fdl_bytes text);

#endif
