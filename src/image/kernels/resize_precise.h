/* Resizing with 64-bit sums, for the cases in which the kernels' sums would overflow or be too
 * coarse. */
#ifndef FDL_IMAGE_KERNELS_RESIZE_PRECISE_H
#define FDL_IMAGE_KERNELS_RESIZE_PRECISE_H

#include "image/kernels/taps.h"

/* `across` already allows for a mirrored `from`. False when out of memory. */
bool fdl_resize_precise(const fdl_taps *across, const fdl_taps *down, const fdl_view *from,
                        const fdl_view *to, fdl_arena *scratch);

#endif
