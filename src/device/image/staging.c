#include "device/image/staging.h"

#include "core/base.h"
#include "core/clock.h"
#include "device/event.h"

void fdl_device_buffer_free(fdl_device_buffer *memory)
{
    if (memory->buffer)
        clReleaseMemObject(memory->buffer);
    *memory = (fdl_device_buffer){0};
}

cl_int fdl_device_buffer_reserve(fdl_device_buffer *memory, const fdl_context *context,
                                 cl_mem_flags flags, size_t size)
{
    if (memory->buffer && size <= memory->size)
        return CL_SUCCESS;
    /* A buffer that has been too small once will vary in size, so it gets a quarter extra. */
    size = memory->buffer ? FDL_MAX(size, FDL_MIN(size + size / 4, context->max_buffer_size))
                          : FDL_MAX(size, 1);
    fdl_device_buffer_free(memory);
    cl_int code = CL_SUCCESS;
    *memory = (fdl_device_buffer){clCreateBuffer(context->handle, flags, size, NULL, &code), size};
    return code;
}

static cl_int wait_for_last_batch(fdl_staging *staging)
{
    fdl_event_poll(staging->done, fdl_now(), INT64_MAX);
    const cl_int code = fdl_event_wait(staging->done);
    fdl_event_release(&staging->done);
    return code;
}

static void unmap(fdl_staging *staging)
{
    if (staging->mapped) {
        clEnqueueUnmapMemObject(staging->uploads, staging->pinned.buffer, staging->mapped, 0, NULL,
                                NULL);
        clFinish(staging->uploads);
    }
    staging->mapped = NULL;
}

cl_int fdl_staging_prepare(const fdl_staging_ring *ring, fdl_staging *staging, size_t size)
{
    const fdl_context *context = ring->context;
    cl_int code = wait_for_last_batch(staging);
    if (code == CL_SUCCESS && !staging->uploads)
        staging->uploads = clCreateCommandQueue(context->handle, context->device, 0, &code);
    if (code == CL_SUCCESS && (!staging->mapped || size > staging->pinned.size)) {
        unmap(staging);
        code = fdl_device_buffer_reserve(&staging->pinned, context,
                                         CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, size);
    }
    if (code == CL_SUCCESS && !staging->mapped)
        staging->mapped = clEnqueueMapBuffer(staging->uploads, staging->pinned.buffer, CL_TRUE,
                                             CL_MAP_READ | CL_MAP_WRITE, 0, staging->pinned.size, 0,
                                             NULL, NULL, &code);
    return code == CL_SUCCESS
               ? fdl_device_buffer_reserve(&staging->upload, context, CL_MEM_READ_ONLY, size)
               : code;
}

void fdl_staging_ring_init(fdl_staging_ring *ring, fdl_context *context)
{
    *ring = (fdl_staging_ring){context};
    pthread_mutex_init(&ring->lock, NULL);
    pthread_cond_init(&ring->released, NULL);
}

void fdl_staging_ring_free(fdl_staging_ring *ring)
{
    for (fdl_staging *staging = ring->areas; staging < ring->areas + FDL_STAGING_AREAS; staging++) {
        wait_for_last_batch(staging);
        unmap(staging);
        fdl_device_buffer *buffers[] = {
            &staging->pinned, &staging->upload,  &staging->between[0], &staging->between[1],
            &staging->planes, &staging->decoded, &staging->damaged};
        for (size_t i = 0; i < FDL_LENGTH(buffers); i++)
            fdl_device_buffer_free(buffers[i]);
        if (staging->uploads)
            clReleaseCommandQueue(staging->uploads);
        if (staging->downloads)
            clReleaseCommandQueue(staging->downloads);
        fdl_arena_free(&staging->scratch);
    }
    pthread_cond_destroy(&ring->released);
    pthread_mutex_destroy(&ring->lock);
}

/* Areas are used in turn, so the caller gets the area whose last batch is the oldest. */
fdl_staging *fdl_staging_acquire(fdl_staging_ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    fdl_staging *staging = &ring->areas[ring->next++ % FDL_STAGING_AREAS];
    while (staging->in_use)
        pthread_cond_wait(&ring->released, &ring->lock);
    staging->in_use = true;
    pthread_mutex_unlock(&ring->lock);
    return staging;
}

void fdl_staging_release(fdl_staging_ring *ring, fdl_staging *staging)
{
    fdl_arena_reset(&staging->scratch);
    pthread_mutex_lock(&ring->lock);
    staging->in_use = false;
    pthread_cond_broadcast(&ring->released);
    pthread_mutex_unlock(&ring->lock);
}
