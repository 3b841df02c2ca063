#include "device/image/render.h"

#include <stdlib.h>

#include "core/error.h"
#include "device/image/warp.h"
#include "image/jpeg/index.h"

struct fdl_renderer {
    fdl_context *context;
    bool stay;
    cl_command_queue queue; /* for all kernels */
    fdl_image_store store;
    fdl_lanes lanes;
    fdl_outputs *outputs;
};

fdl_status fdl_renderer_new(fdl_context *context, bool stay, cl_command_queue trainer,
                            fdl_renderer **renderer, fdl_error *error)
{
    fdl_renderer *made = *renderer = calloc(1, sizeof *made);
    if (!made)
        return fdl_fail_memory(error);
    made->context = fdl_context_retain(context);
    made->stay = stay;
    const fdl_status status = fdl_context_queue(context, &made->queue, error);
    fdl_image_store_init(&made->store, context, made->queue);
    fdl_lanes_init(&made->lanes, context);
    made->outputs = fdl_outputs_new(context, stay ? trainer : NULL);
    return made->outputs ? status : fdl_fail_memory(error);
}

void fdl_renderer_free(fdl_renderer *renderer)
{
    if (!renderer)
        return;
    fdl_lanes_free(&renderer->lanes);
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

bool fdl_renderer_keeps_batches(const fdl_renderer *renderer)
{
    return renderer->stay;
}

static fdl_status hand_over(fdl_warp *warp, fdl_output *output, fdl_value *batch, fdl_pool *pool,
                            fdl_error *error)
{
    fdl_lane *lane = warp->lane;
    if (warp->rendering->renderer->stay) {
        clRetainEvent(output->ready = lane->done);
        batch->buffer = fdl_buffer_retain(output);
        batch->tensor.data = output->room.buffer;
        batch->tensor.device = FDL_OPENCL;
        return FDL_OK;
    }
    const size_t size = fdl_tensor_size(&batch->tensor);
    batch->tensor.data = batch->buffer = fdl_buffer_new(pool, size);
    if (!batch->buffer)
        return fdl_fail_memory(error);
    const cl_int code = size == 0
                            ? CL_SUCCESS
                            : clEnqueueReadBuffer(lane->copies, output->room.buffer, CL_TRUE, 0,
                                                  size, batch->buffer, 1, &lane->done, NULL);
    return fdl_cl_check(code, "copy a batch back", error);
}

/* Waits for the Huffman decoding, if there was any, and marks the recipes that it found damaged. */
static fdl_status check_damage(fdl_warp *warp, fdl_status status, fdl_error *error)
{
    if (!warp->checked)
        return status;
    const cl_int code = clWaitForEvents(1, &warp->checked);
    clReleaseEvent(warp->checked);
    warp->checked = NULL;
    FDL_TRY(status);
    FDL_TRY(fdl_warp_check(warp, code, "decode a batch", error));
    for (int64_t row = 0; row < warp->count; row++) {
        warp->recipes[row]->damaged = warp->damaged[row];
        if (warp->damaged[row])
            status = fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH);
    }
    if (status != FDL_OK) /* the batch's buffer is about to be reused */
        clWaitForEvents(1, &warp->lane->done);
    return status;
}

static fdl_status attempt(fdl_warp *warp, fdl_value *batch, fdl_pool *pool, fdl_error *error)
{
    fdl_output *output = NULL;
    warp->code = fdl_outputs_take(warp->rendering->renderer->outputs,
                                  fdl_tensor_size(&batch->tensor), pool, &output);
    warp->output = output;
    fdl_status status = fdl_cl_check(warp->code, "make room for a batch", error);
    if (status == FDL_OK) {
        fdl_image_store_hold(warp->store);
        status = fdl_warp_enqueue(warp, error);
        fdl_image_store_let_go(warp->store);
        status = check_damage(warp, status, error);
    }
    if (status == FDL_OK)
        status = hand_over(warp, output, batch, pool, error);
    fdl_buffer_release(output);
    return status;
}

fdl_status fdl_render(const fdl_rendering *rendering, fdl_recipe *const *recipes, fdl_value *batch,
                      fdl_pool *pool, fdl_error *error)
{
    fdl_renderer *self = rendering->renderer;
    fdl_warp warp = {rendering,    recipes,      batch->tensor.shape[0],
                     &self->store, &self->lanes, fdl_lanes_take(&self->lanes)};
    fdl_status status = attempt(&warp, batch, pool, error);
    /* Once nothing is left to move, another lane may just have moved the last of it. */
    for (bool spilled = true; status != FDL_OK && fdl_cl_out_of_memory(warp.code) && spilled;) {
        spilled = fdl_image_store_spill(&self->store);
        status = attempt(&warp, batch, pool, error);
    }
    fdl_lanes_give_back(&self->lanes, warp.lane);
    return status;
}

cl_event fdl_rendered_event(const fdl_value *batch)
{
    return ((const fdl_output *)batch->buffer)->ready;
}
