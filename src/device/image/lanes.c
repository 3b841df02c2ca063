#include "device/image/lanes.h"

#include "core/base.h"
#include "core/clock.h"
#include "device/event.h"

void fdl_room_free(fdl_room *room)
{
    if (room->buffer)
        clReleaseMemObject(room->buffer);
    *room = (fdl_room){0};
}

cl_int fdl_room_make(fdl_room *room, const fdl_context *context, cl_mem_flags flags, size_t size)
{
    if (room->buffer && size <= room->size)
        return CL_SUCCESS;
    /* One that has been too small once will vary, so it gets some to spare. */
    size = room->buffer ? FDL_MAX(size, FDL_MIN(size + size / 4, context->largest_buffer))
                        : FDL_MAX(size, 1);
    fdl_room_free(room);
    cl_int code = CL_SUCCESS;
    *room = (fdl_room){clCreateBuffer(context->handle, flags, size, NULL, &code), size};
    return code;
}

static cl_int await(fdl_lane *lane)
{
    fdl_event_poll(lane->done, fdl_now(), INT64_MAX);
    const cl_int code = fdl_event_wait(lane->done);
    fdl_event_release(&lane->done);
    return code;
}

static void unmap(fdl_lane *lane)
{
    if (lane->mapped) {
        clEnqueueUnmapMemObject(lane->copies, lane->pinned.buffer, lane->mapped, 0, NULL, NULL);
        clFinish(lane->copies);
    }
    lane->mapped = NULL;
}

cl_int fdl_lane_prepare(const fdl_lanes *lanes, fdl_lane *lane, size_t size)
{
    const fdl_context *context = lanes->context;
    cl_int code = await(lane);
    if (code == CL_SUCCESS && !lane->copies)
        lane->copies = clCreateCommandQueue(context->handle, context->device, 0, &code);
    if (code == CL_SUCCESS && (!lane->mapped || size > lane->pinned.size)) {
        unmap(lane);
        code =
            fdl_room_make(&lane->pinned, context, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, size);
    }
    if (code == CL_SUCCESS && !lane->mapped)
        lane->mapped = clEnqueueMapBuffer(lane->copies, lane->pinned.buffer, CL_TRUE,
                                          CL_MAP_READ | CL_MAP_WRITE, 0, lane->pinned.size, 0, NULL,
                                          NULL, &code);
    return code == CL_SUCCESS ? fdl_room_make(&lane->upload, context, CL_MEM_READ_ONLY, size)
                              : code;
}

void fdl_lanes_init(fdl_lanes *lanes, fdl_context *context)
{
    *lanes = (fdl_lanes){context};
    pthread_mutex_init(&lanes->lock, NULL);
    pthread_cond_init(&lanes->freed, NULL);
}

void fdl_lanes_free(fdl_lanes *lanes)
{
    for (fdl_lane *lane = lanes->all; lane < lanes->all + FDL_LANES; lane++) {
        await(lane);
        unmap(lane);
        fdl_room *rooms[] = {&lane->pinned, &lane->upload,  &lane->between[0], &lane->between[1],
                             &lane->planes, &lane->decoded, &lane->damaged};
        for (size_t i = 0; i < FDL_LENGTH(rooms); i++)
            fdl_room_free(rooms[i]);
        if (lane->copies)
            clReleaseCommandQueue(lane->copies);
        if (lane->downloads)
            clReleaseCommandQueue(lane->downloads);
        fdl_arena_free(&lane->scratch);
    }
    pthread_cond_destroy(&lanes->freed);
    pthread_mutex_destroy(&lanes->lock);
}

/* In turn, so that it is the one whose last batch is the oldest. */
fdl_lane *fdl_lanes_take(fdl_lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    fdl_lane *lane = &lanes->all[lanes->turn++ % FDL_LANES];
    while (lane->taken)
        pthread_cond_wait(&lanes->freed, &lanes->lock);
    lane->taken = true;
    pthread_mutex_unlock(&lanes->lock);
    return lane;
}

void fdl_lanes_give_back(fdl_lanes *lanes, fdl_lane *lane)
{
    fdl_arena_reset(&lane->scratch);
    pthread_mutex_lock(&lanes->lock);
    lane->taken = false;
    pthread_cond_broadcast(&lanes->freed);
    pthread_mutex_unlock(&lanes->lock);
}
