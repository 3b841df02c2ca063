/* A staging area has the memory that one batch needs on its way to the device. Each area has its
 * own queue for uploads, so one batch is uploaded while the kernels of another run. The areas form
 * a small ring, which keeps the CPU from running far ahead of the device. Safe from any thread. */
#ifndef FDL_DEVICE_IMAGE_STAGING_H
#define FDL_DEVICE_IMAGE_STAGING_H

#include <pthread.h>

#include "core/arena.h"
#include "device/context.h"
#include "device/opencl.h"

#define FDL_STAGING_AREAS 4

/* A buffer on the device, which only grows. */
typedef struct fdl_device_buffer {
    cl_mem buffer;
    size_t size;
} fdl_device_buffer;

typedef struct fdl_staging {
    cl_command_queue uploads;
    cl_command_queue downloads; /* for copying batches back; NULL until that is needed */
    fdl_device_buffer pinned, upload, between[2];
    fdl_device_buffer planes, decoded, damaged; /* for JPEGs */
    void *mapped;                               /* `pinned`, as the CPU sees it */
    cl_event done;                              /* the end of the last batch; may be NULL */
    fdl_arena scratch;
    bool in_use;
} fdl_staging;

typedef struct fdl_staging_ring {
    fdl_context *context;
    pthread_mutex_t lock;
    pthread_cond_t released;
    unsigned next;
    fdl_staging areas[FDL_STAGING_AREAS];
} fdl_staging_ring;

void fdl_staging_ring_init(fdl_staging_ring *ring, fdl_context *context);
void fdl_staging_ring_free(fdl_staging_ring *ring);

/* One thread at a time has an area. It may release the area as soon as its batch is queued. */
fdl_staging *fdl_staging_acquire(fdl_staging_ring *ring);
void fdl_staging_release(fdl_staging_ring *ring, fdl_staging *staging);

/* Waits until the area's last batch is done, and makes `mapped` large enough for an upload of
 * `size` bytes. */
cl_int fdl_staging_prepare(const fdl_staging_ring *ring, fdl_staging *staging, size_t size);

/* Makes the buffer at least `size` bytes large. Its content is lost if it has to grow. */
cl_int fdl_device_buffer_reserve(fdl_device_buffer *memory, const fdl_context *context,
                                 cl_mem_flags flags, size_t size);
void fdl_device_buffer_free(fdl_device_buffer *memory);

#endif
