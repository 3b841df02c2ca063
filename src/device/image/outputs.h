/* The device buffers of batches, which are recycled. A batch may outlive its iterator, so these go
 * only with the last of them. Safe from any thread. */
#ifndef FDL_DEVICE_IMAGE_OUTPUTS_H
#define FDL_DEVICE_IMAGE_OUTPUTS_H

#include "core/pool.h"
#include "device/image/lanes.h"

typedef struct fdl_outputs fdl_outputs;

/* It lies in a pooled buffer, whose last release recycles the device's. */
typedef struct fdl_output {
    fdl_outputs *owner;
    fdl_room room;
    cl_event after; /* whoever had the buffer before is done with it then; may be NULL */
    cl_event ready; /* the caller sets it */
} fdl_output;

/* Work that is on the trainer's `queue` when a batch is released may still use it. The queue may be
 * NULL. NULL when out of memory. */
fdl_outputs *fdl_outputs_new(fdl_context *context, cl_command_queue queue);

/* Takes NULL. */
void fdl_outputs_release(fdl_outputs *outputs);

/* The caller releases `*output`, also on failure. */
cl_int fdl_outputs_take(fdl_outputs *outputs, size_t size, fdl_pool *pool, fdl_output **output);

#endif
