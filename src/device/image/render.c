#include "device/image/render.h"

#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "device/event.h"
#include "device/image/warp.h"
#include "image/jpeg/index.h"

struct fdl_renderer {
    fdl_context *context;
    bool keeps_batches;
    cl_command_queue queue; /* for all kernels */
    fdl_image_store store;
    fdl_staging_ring ring;
    fdl_outputs *outputs;
};

struct fdl_render_job {
    const fdl_rendering *rendering;
    fdl_pool *pool;
    fdl_tensor batch; /* without data */

    /* These are set when the job is submitted. */
    int64_t submitted_at;
    fdl_output *output;
    cl_command_queue downloads; /* borrowed; NULL if the batch stays on the device */
    cl_event checked;           /* after it, `damaged` is valid; NULL if nothing is decoded */
    cl_event done;              /* after it, `output` holds the batch */

    int *damaged; /* by row; it lies after `recipes` */
    int64_t count;
    fdl_recipe *recipes[];
};

_Static_assert(FDL_CONCURRENT_RENDER_JOBS == FDL_STAGING_AREAS,
               "each job in progress has a staging area");

fdl_status fdl_renderer_new(fdl_context *context, bool keeps_batches, cl_command_queue trainer,
                            fdl_renderer **renderer, fdl_error *error)
{
    fdl_renderer *made = *renderer = calloc(1, sizeof *made);
    if (!made)
        return fdl_fail_memory(error);
    made->context = fdl_context_retain(context);
    made->keeps_batches = keeps_batches;
    const fdl_status status = fdl_context_queue(context, &made->queue, error);
    fdl_image_store_init(&made->store, context, made->queue);
    fdl_staging_ring_init(&made->ring, context);
    made->outputs = fdl_outputs_new(context, keeps_batches ? trainer : NULL);
    return made->outputs ? status : fdl_fail_memory(error);
}

void fdl_renderer_free(fdl_renderer *renderer)
{
    if (!renderer)
        return;
    fdl_staging_ring_free(&renderer->ring);
    fdl_image_store_free(&renderer->store);
    fdl_outputs_release(renderer->outputs);
    if (renderer->queue)
        clReleaseCommandQueue(renderer->queue);
    fdl_context_release(renderer->context);
    free(renderer);
}

fdl_image_store *fdl_renderer_store(fdl_renderer *renderer)
{
    return &renderer->store;
}

/* The device may still be writing to `damaged`, and to an output that is about to be reused. */
static void release_job(void *buffer)
{
    fdl_render_job *job = buffer;
    fdl_event_wait(job->done);
    fdl_event_release(&job->checked);
    fdl_event_release(&job->done);
    fdl_buffer_release(job->output);
    job->output = NULL;
}

fdl_render_job *fdl_render_job_new(const fdl_rendering *rendering, const fdl_tensor *batch,
                                   fdl_pool *pool)
{
    const size_t rows = (size_t)batch->shape[0];
    fdl_render_job *job =
        fdl_buffer_new(pool, sizeof *job + rows * (sizeof(fdl_recipe *) + sizeof(int)));
    if (!job)
        return NULL;
    *job = (fdl_render_job){rendering, pool, *batch, .damaged = (int *)(job->recipes + rows)};
    memset(job->damaged, 0, rows * sizeof(int));
    fdl_buffer_on_release(job, release_job);
    return job;
}

void fdl_render_job_add(fdl_render_job *job, const fdl_value *row)
{
    job->recipes[job->count++] = row->buffer;
}

static fdl_status enqueue(fdl_render_job *job, fdl_warp *warp, fdl_error *error)
{
    release_job(job); /* what an attempt that ran out of memory has left */
    warp->code = fdl_outputs_take(job->rendering->renderer->outputs, fdl_tensor_size(&job->batch),
                                  job->pool, &job->output);
    warp->output = job->output;
    FDL_TRY(fdl_cl_check(warp->code, "make room for a batch", error));
    warp->checked = NULL;
    fdl_image_store_lock_slabs(warp->store);
    const fdl_status status = fdl_warp_enqueue(warp, error);
    fdl_image_store_unlock_slabs(warp->store);
    job->checked = warp->checked;
    if (status == FDL_OK)
        clRetainEvent(job->done = warp->staging->done);
    return status;
}

fdl_status fdl_render_submit(fdl_render_job *job, fdl_error *error)
{
    fdl_renderer *self = job->rendering->renderer;
    fdl_staging *staging = fdl_staging_acquire(&self->ring);
    fdl_warp warp = {.rendering = job->rendering,
                     .recipes = job->recipes,
                     .count = job->count,
                     .store = &self->store,
                     .ring = &self->ring,
                     .staging = staging,
                     .damaged = job->damaged};
    fdl_status status = enqueue(job, &warp, error);
    /* One more attempt follows the last spill, since another thread may just have made space. */
    for (bool spilled = true; status != FDL_OK && fdl_cl_out_of_memory(warp.code) && spilled;) {
        spilled = fdl_image_store_spill(&self->store);
        status = enqueue(job, &warp, error);
    }
    if (status == FDL_OK && !self->keeps_batches && !staging->downloads)
        status = fdl_context_queue(self->context, &staging->downloads, error);
    job->downloads = staging->downloads;
    job->submitted_at = fdl_now();
    fdl_staging_release(&self->ring, staging);
    return status;
}

bool fdl_render_wait(const fdl_render_job *job, int64_t deadline)
{
    return fdl_event_poll(job->downloads ? job->done : job->checked, job->submitted_at, deadline);
}

static fdl_status copy_back(const fdl_render_job *job, fdl_value *batch, fdl_error *error)
{
    const size_t size = fdl_tensor_size(&batch->tensor);
    batch->tensor.data = batch->buffer = fdl_buffer_new(job->pool, size);
    if (!batch->buffer)
        return fdl_fail_memory(error);
    const cl_int code =
        size == 0 ? CL_SUCCESS
                  : clEnqueueReadBuffer(job->downloads, job->output->memory.buffer, CL_TRUE, 0,
                                        size, batch->buffer, 1, &job->done, NULL);
    return fdl_cl_check(code, "copy a batch back", error);
}

fdl_status fdl_render_complete(fdl_render_job *job, fdl_value *batch, fdl_error *error)
{
    FDL_TRY(fdl_cl_check(fdl_event_wait(job->checked), "decode a batch", error));
    for (int64_t row = 0; row < job->count; row++) {
        if (job->damaged[row])
            return fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH);
    }
    batch->tensor = job->batch;
    if (job->downloads)
        return copy_back(job, batch, error);
    job->output->ready = job->done;
    job->done = NULL;
    batch->buffer = fdl_buffer_retain(job->output);
    batch->tensor.data = job->output->memory.buffer;
    batch->tensor.device = FDL_OPENCL;
    return FDL_OK;
}

const struct fdl_operator *fdl_render_failed_operator(const fdl_render_job *job, int64_t row)
{
    return job->damaged[row] ? job->recipes[row]->decoder : NULL;
}

fdl_event_handle fdl_rendered_event(const fdl_value *batch)
{
    return ((const fdl_output *)batch->buffer)->ready;
}

fdl_status fdl_rendered_wait(const fdl_value *batch, fdl_error *error)
{
    return fdl_cl_check(fdl_event_wait(fdl_rendered_event(batch)), "finish a batch", error);
}
