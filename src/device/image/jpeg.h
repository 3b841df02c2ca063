/* Decoding a batch's JPEGs, as part of its upload and before its first `warp`.
 *
 * `jpeg_blocks` has a launch for each slab that files lie in, and one for the segments that were
 * uploaded. `jpeg_pixels` then makes the regions that `warp` reads from the staging area's
 * `decoded`. */
#ifndef FDL_DEVICE_IMAGE_JPEG_H
#define FDL_DEVICE_IMAGE_JPEG_H

#include "device/image/warp_batch.h"

typedef struct fdl_jpeg_batch {
    fdl_warp *warp;
    struct fdl_coded_image *images; /* by slab */
    int64_t count;
    size_t *targets; /* by row: where its pixels will be in `decoded`, in bytes */
    size_t upload_size;
    size_t start; /* of its part of the upload */
} fdl_jpeg_batch;

/* Finds the recipes that hold JPEGs, and allocates device memory for their pixels. */
fdl_status fdl_jpeg_batch_plan(fdl_jpeg_batch *batch, fdl_warp *warp, fdl_error *error);

/* Fills `upload_size` bytes of the staging area's upload, from a multiple of 16. */
void fdl_jpeg_batch_write(fdl_jpeg_batch *batch, size_t start);

/* Sets the warp's `checked`, unless there is nothing to decode. */
fdl_status fdl_jpeg_batch_launch(const fdl_jpeg_batch *batch, fdl_error *error);

#endif
