/* Turning one batch's recipes into one upload and a few launches.
 *
 * Each recipe becomes a list of jobs (jobs.h), and the batch runs in rounds. In a round each image
 * has at most one job, and the last round has every image's last job, which writes into the batch.
 * A round has one launch for each combination of kernel and source buffer. The sources are the
 * upload, the slabs of the cache, the decoded JPEGs, and the results of the round before. */
#ifndef FDL_DEVICE_IMAGE_WARP_H
#define FDL_DEVICE_IMAGE_WARP_H

#include "device/image/outputs.h"
#include "device/image/recipe.h"
#include "device/image/store.h"

extern const fdl_kernel fdl_warp_kernels[];

typedef struct fdl_warp {
    const fdl_rendering *rendering;
    fdl_recipe *const *recipes; /* whose images have one size by now */
    int64_t count;
    fdl_image_store *store; /* which the caller holds, and whose queue runs the kernels */
    const fdl_staging_ring *ring;
    fdl_staging *staging;
    const fdl_output *output;
    cl_int code; /* OpenCL's error, if it failed */
    /* If it decodes: the event after which `damaged` says which rows are. The caller releases it.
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

/* Waits for nothing but the staging area, and sets its `done`. */
fdl_status fdl_warp_enqueue(fdl_warp *warp, fdl_error *error);

#endif
