/* Which inputs each output of a resize is made from, and by what weights, along one axis. */
#ifndef FDL_IMAGE_TAPS_H
#define FDL_IMAGE_TAPS_H

#include "core/arena.h"
#include "image/resize.h"

/* The kernels' weights sum to 1 << (FDL_WEIGHT_BITS + shift), and each fits 16 bits. */
#define FDL_WEIGHT_BITS 14
#define FDL_MAX_KERNEL_SHIFT 16 /* beyond this their sums overflow */

typedef struct fdl_span {
    int first, count;
} fdl_span;

typedef struct fdl_axis {
    fdl_filter filter;
    int from, to;    /* the full lengths */
    fdl_span wanted; /* of the outputs */
} fdl_axis;

typedef struct fdl_taps {
    int outputs;
    int count;        /* for each output; shorter windows are filled up with zero weights */
    int shift;        /* the weights' bits beyond FDL_WEIGHT_BITS */
    int *starts;      /* each output's first input, counted within fdl_axis_source() */
    int32_t *weights; /* `count` for each output */
} fdl_taps;

/* The inputs that the wanted outputs are made from. */
fdl_span fdl_axis_source(const fdl_axis *axis);

/* The least shift that keeps the kernels within one level of Pillow. */
int fdl_axis_shift(const fdl_axis *axis);

/* `shift` is at most 16. False when out of memory. */
bool fdl_taps_compute(const fdl_axis *axis, int shift, fdl_arena *scratch, fdl_taps *taps);

/* Those of a whole resize of pixels of this depth. */
typedef struct fdl_resize_taps {
    fdl_taps across, down;
    bool precise; /* they are for fdl_resize_precise(), and not the kernels */
} fdl_resize_taps;

/* False when out of memory. */
bool fdl_resize_taps_compute(const fdl_resize *resize, int depth, fdl_arena *scratch,
                             fdl_resize_taps *taps);

/* Makes the taps fit a source of `inputs` that is stored backwards. */
void fdl_taps_mirror(fdl_taps *taps, int inputs);

static inline const int32_t *fdl_taps_weights(const fdl_taps *taps, int output)
{
    return taps->weights + (size_t)output * (size_t)taps->count;
}

#endif
