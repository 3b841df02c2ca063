/* The pass across of a resize, for CPUs that can permute the bytes of a whole vector. It needs no
 * transposing: a group of neighbouring outputs loads a window of the row, and picks each tap's
 * inputs from that. */
#ifndef FDL_IMAGE_KERNELS_WINDOWS_H
#define FDL_IMAGE_KERNELS_WINDOWS_H

#include "image/kernels/taps.h"

enum {
    FDL_WINDOW_ROWS = 4,    /* are filtered at once, and share the loads of the weights */
    FDL_NARROW_WINDOW = 64, /* bytes; a wide window has twice as many */
    FDL_WINDOW_SLACK = 32,  /* values that may be written past the end of a row */
    /* In exact arithmetic, a lane multiplies the bytes of this many taps at once. A weight is split
     * into signed bytes for that, and a further window is loaded for the next taps. */
    FDL_WINDOW_TAPS = 4,
    FDL_WEIGHT_BYTES = 3,
};

/* Has a lane for each output of a group: 16 bits in quick arithmetic, and 32 in exact. */
typedef union fdl_window_vector {
    _Alignas(64) int16_t quick[32];
    int8_t exact[16][FDL_WINDOW_TAPS];
} fdl_window_vector;

typedef struct fdl_windows {
    bool exact, wide;
    int channels;
    int rounds;     /* taps in quick arithmetic, or sets of FDL_WINDOW_TAPS in exact */
    int group_size; /* in values */
    size_t groups;
    size_t row_size; /* of the input */
    size_t *starts;  /* of each group's window, in bytes */
    /* Each group has a vector with the places of its first inputs in the window, and then the
     * weights of each round. */
    fdl_window_vector *vectors;
} fdl_windows;

/* Sets all but the arrays. False if the inputs are too far apart for windows to pay. */
bool fdl_windows_choose(fdl_windows *windows, const fdl_taps *taps, const fdl_view *from);

/* Makes the arrays. False when out of memory. */
bool fdl_windows_fill(fdl_windows *windows, const fdl_taps *taps, fdl_arena *scratch);

#endif
