/* Decoding a plan's blocks, and no others, on the CPU. */
#ifndef FDL_IMAGE_JPEG_BLOCKS_H
#define FDL_IMAGE_JPEG_BLOCKS_H

#include "image/jpeg/index.h"
#include "image/kernels/kernels.h"

/* One component's samples, from the first MCU of the plan's first segment. FDL_ROW_SLACK bytes
 * before and after each row may be touched. */
typedef struct fdl_plane {
    uint8_t *samples;
    size_t stride;
} fdl_plane;

/* Bits that are no code, or do not lead from each point to the next, are FDL_ERROR_DATA. */
fdl_status fdl_blocks_decode(const fdl_kernels *kernels, const fdl_seek_plan *plan, fdl_bytes file,
                             fdl_arena *scratch, fdl_plane planes[3], fdl_error *error);

/* The plan's region in RGB; or in grey, if it is that and `channels` is 1. It lies in `scratch`. */
fdl_status fdl_planes_convert(const fdl_kernels *kernels, const fdl_seek_plan *plan,
                              const fdl_plane planes[3], int channels, fdl_arena *scratch,
                              fdl_view *view, fdl_error *error);

#endif
