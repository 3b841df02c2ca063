/* Making batches of images on a device. A run has one renderer, which any thread may use.
 *
 * A render job makes one column of one batch. The caller adds each row's image program, submits the
 * job, and completes it later. Several threads may submit jobs at once, and each copies its own
 * batch into pinned memory. A submitted job holds nothing that another job waits for, so the caller
 * may complete jobs in any order and on any thread. One thread at a time uses a job. */
#ifndef FDL_DEVICE_IMAGE_RENDER_H
#define FDL_DEVICE_IMAGE_RENDER_H

#include "core/value.h"
#include "device/image/recipe.h"
#include "device/image/store.h"

/* How many jobs can be copied into pinned memory, uploaded or rendered at the same time. */
#define FDL_CONCURRENT_RENDER_JOBS 4

typedef struct fdl_renderer fdl_renderer;

/* With `keeps_batches`, batches stay on the device; otherwise they are copied back to the host. See
 * outputs.h for the trainer's queue. The caller frees `*renderer`, also on failure. */
fdl_status fdl_renderer_new(fdl_context *context, bool keeps_batches, cl_command_queue trainer,
                            fdl_renderer **renderer, fdl_error *error);

/* Takes NULL. */
void fdl_renderer_free(fdl_renderer *renderer);

fdl_image_store *fdl_renderer_store(fdl_renderer *renderer);

/* A job is a pooled buffer. Releasing it waits until the device no longer uses it. */
typedef struct fdl_render_job fdl_render_job;

/* `batch` gives the result's type and shape. NULL when out of memory. */
fdl_render_job *fdl_render_job_new(const fdl_rendering *rendering, const fdl_tensor *batch,
                                   fdl_pool *pool);

/* Adds the next row. The job borrows the value's image program until it is completed. */
void fdl_render_job_add(fdl_render_job *job, const fdl_value *row);

/* Queues the upload and the kernels, and does not wait for them. If the device is
 * FDL_CONCURRENT_RENDER_JOBS jobs behind, this first waits for the oldest of those. */
fdl_status fdl_render_submit(fdl_render_job *job, fdl_error *error);

/* Sleeps until completing the job would not wait for a kernel. False if `deadline` came first. */
bool fdl_render_wait(const fdl_render_job *job, int64_t deadline);

/* Sets `batch`, which keeps nothing yet, to the result. For a batch that stays on the device, this
 * waits only until its JPEGs have been checked. FDL_ERROR_DATA means that some rows
 * were damaged. */
fdl_status fdl_render_complete(fdl_render_job *job, fdl_value *batch, fdl_error *error);

/* After FDL_ERROR_DATA: the operator that left a damaged row's decoding to the device, or NULL if
 * the row is sound. */
const struct fdl_operator *fdl_render_failed_operator(const fdl_render_job *job, int64_t row);

/* For a batch that stayed on the device: the cl_event after which its data is there, and a wait for
 * that event. */
fdl_event_handle fdl_rendered_event(const fdl_value *batch);
fdl_status fdl_rendered_wait(const fdl_value *batch, fdl_error *error);

#endif
