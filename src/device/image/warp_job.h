/* What the kernel `warp` is told about one image. This header is both C and OpenCL C, in which int
 * and long have the same widths. */
#ifndef FDL_DEVICE_IMAGE_WARP_JOB_H
#define FDL_DEVICE_IMAGE_WARP_JOB_H

/* Any number of crops and flips: pixel (u, v) of the result is (x + step * u, y + v) of the stored
 * pixels, or zero unless left <= u < right and top <= v < bottom. */
typedef struct fdl_placement {
    int x, y, step;
    int left, top, right, bottom;
} fdl_placement;

enum {
    FDL_WARP_NEAREST,
    FDL_WARP_BILINEAR,
    FDL_WARP_BICUBIC,
};

/* Crops and flips, and then a resize. */
typedef struct fdl_scaling {
    fdl_placement before;
    int from_width, from_height, to_width, to_height;
    int filter;
    int left, top, width, height; /* of the part of the result that is made */
} fdl_scaling;

/* The CPU's own taps along one axis. These are offsets in the upload, in ints. */
typedef struct fdl_warp_taps {
    long starts;  /* the first input of each output that is made, less `first` */
    long weights; /* `count` for each of those outputs */
    int count, first;
} fdl_warp_taps;

enum {
    FDL_WARP_FLOATS, /* with weights that the kernel works out: within one level of the CPU */
    /* The rest are those of image/kernels/taps.h, take the CPU's taps, and give its bytes. */
    FDL_WARP_QUICK = 14,
    FDL_WARP_EXACT = 22,
    FDL_WARP_PRECISE = 30,
};

typedef struct fdl_warp_job {
    long source, target; /* offsets in elements */
    long normalize;      /* the offset of an fdl_warp_normalize in the upload, in bytes */
    fdl_warp_taps across, down;
    int arithmetic;
    int pitch; /* pixels in a row of the source */
    fdl_scaling scaling;
    fdl_placement after;
    int width, height; /* of the target */
} fdl_warp_job;

#define FDL_WARP_CHANNELS 32

/* The start of an fdl_normalize. */
typedef struct fdl_warp_normalize {
    float scale[FDL_WARP_CHANNELS], bias[FDL_WARP_CHANNELS];
} fdl_warp_normalize;

#endif
