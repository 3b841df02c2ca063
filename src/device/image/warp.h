/* Turning one batch's recipes into one upload and a few launches.
 *
 * Each recipe becomes a list of jobs (jobs.h), and the batch runs in rounds. In a round each image
 * has at most one job, and the last round has every image's last job, which writes into the batch.
 * A round has one launch for each combination of kernel and source buffer. The sources are the
 * upload, the slabs of the cache, the decoded JPEGs, and the results of the round before. */
#ifndef FDL_DEVICE_IMAGE_WARP_H
#define FDL_DEVICE_IMAGE_WARP_H

#include "device/image/warp_batch.h"

/* Enqueues the batch's work, and sets `done` of its staging area. It waits only for the batch that
 * used that area before. */
fdl_status fdl_warp_enqueue(fdl_warp *warp, fdl_error *error);

#endif
