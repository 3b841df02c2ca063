/* One batch while its work is being enqueued. warp.c and jpeg.c share it. */
#ifndef FDL_DEVICE_IMAGE_WARP_BATCH_H
#define FDL_DEVICE_IMAGE_WARP_BATCH_H

#include "device/image/outputs.h"
#include "device/image/recipe.h"
#include "device/image/store.h"

typedef struct fdl_warp {
    const fdl_rendering *rendering;
    fdl_recipe *const *recipes; /* their results all have one size */
    int64_t count;
    fdl_image_store *store; /* the caller holds it; its queue runs the kernels */
    const fdl_staging_ring *ring;
    fdl_staging *staging;
    const fdl_output *output;
    cl_int code; /* the error of the OpenCL call that failed */
    /* If the batch has JPEGs: the event after which `damaged` marks the rows that could not be
     * decoded. The caller releases the event.
     */
    cl_event checked;
    int *damaged;
} fdl_warp;

#define FDL_MAX_LAUNCHED 65535 /* images at once, which is NVIDIA's limit on a later dimension */

static inline fdl_status fdl_warp_check(fdl_warp *warp, cl_int code, const char *action,
                                        fdl_error *error)
{
    warp->code = code;
    return fdl_cl_check(code, action, error);
}

#endif
