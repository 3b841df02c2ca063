/* Decodes on the CPU only the JPEG blocks that a seek plan selects. */
#ifndef FDL_IMAGE_JPEG_BLOCKS_H
#define FDL_IMAGE_JPEG_BLOCKS_H

#include "image/jpeg/index.h"
#include "image/kernels/kernels.h"

/* The samples of one colour component, starting at the first MCU of the plan's first segment.
 * Kernels may access FDL_ROW_SLACK bytes before and after each row. */
typedef struct fdl_plane {
    uint8_t *samples;
    size_t stride;
} fdl_plane;

/* Fails with FDL_ERROR_DATA if the scan has an invalid Huffman code, or if decoding from one seek
 * point does not arrive at the next. */
fdl_status fdl_blocks_decode(const fdl_kernels *kernels, const fdl_seek_plan *plan, fdl_bytes file,
                             fdl_arena *scratch, fdl_plane planes[3], fdl_error *error);

/* Converts the plan's region to RGB. A greyscale image stays grey if `channels` is 1. The pixels
 * are in `scratch`. If `deferred`, an RGB view gets a maker, which needs the plan's frame. */
fdl_status fdl_planes_convert(const fdl_kernels *kernels, const fdl_seek_plan *plan,
                              const fdl_plane planes[3], int channels, bool deferred,
                              fdl_arena *scratch, fdl_view *view, fdl_error *error);

#endif
