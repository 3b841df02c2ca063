/* A lane is all that one batch needs on its way to the device. Each has a queue of its own for
 * copies, so one batch is uploaded while the kernels of another run. There are only a few, which is
 * what keeps the CPU from running far ahead of the device. Safe from any thread. */
#ifndef FDL_DEVICE_IMAGE_LANES_H
#define FDL_DEVICE_IMAGE_LANES_H

#include <pthread.h>

#include "core/arena.h"
#include "device/context.h"
#include "device/opencl.h"

#define FDL_LANES 4

/* A buffer that only grows. */
typedef struct fdl_room {
    cl_mem buffer;
    size_t size;
} fdl_room;

typedef struct fdl_lane {
    cl_command_queue copies;
    cl_command_queue downloads; /* for copying batches back; NULL until that is needed */
    fdl_room pinned, upload, between[2];
    fdl_room planes, decoded, damaged; /* for JPEGs */
    void *mapped;                      /* `pinned`, as the CPU sees it */
    cl_event done;                     /* with the last batch; may be NULL */
    fdl_arena scratch;
    bool taken;
} fdl_lane;

typedef struct fdl_lanes {
    fdl_context *context;
    pthread_mutex_t lock;
    pthread_cond_t freed;
    unsigned turn;
    fdl_lane all[FDL_LANES];
} fdl_lanes;

void fdl_lanes_init(fdl_lanes *lanes, fdl_context *context);
void fdl_lanes_free(fdl_lanes *lanes);

fdl_lane *fdl_lanes_take(fdl_lanes *lanes);
void fdl_lanes_give_back(fdl_lanes *lanes, fdl_lane *lane);

/* Waits for the lane's last batch, and makes room for an upload of `size` bytes in `mapped`. */
cl_int fdl_lane_prepare(const fdl_lanes *lanes, fdl_lane *lane, size_t size);

cl_int fdl_room_make(fdl_room *room, const fdl_context *context, cl_mem_flags flags, size_t size);
void fdl_room_free(fdl_room *room);

#endif
