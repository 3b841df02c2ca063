/* The device memory in which caches keep images. It only grows, a slab at a time, and each slab is
 * as large as all before it, so that a batch is drawn from few. Safe from any thread. */
#ifndef FDL_DEVICE_IMAGE_STORE_H
#define FDL_DEVICE_IMAGE_STORE_H

#include <pthread.h>
#include <stdatomic.h>

#include "device/context.h"

typedef struct fdl_slab {
    struct fdl_slab *older;
    size_t size, used;
    /* One of the two; they change only while nobody holds the store. */
    cl_mem buffer;
    char *spilled;
} fdl_slab;

/* One image's place. */
typedef struct fdl_resident {
    fdl_slab *slab;
    size_t offset;
    atomic_bool ready; /* whatever is put on the store's queue from now on finds the pixels there */
} fdl_resident;

typedef struct fdl_image_store {
    fdl_context *context;
    cl_command_queue queue;
    pthread_rwlock_t held;
    pthread_mutex_t lock; /* guards the rest */
    fdl_slab *newest;
    size_t size;    /* of all slabs */
    bool exhausted; /* the device has no more to give */
} fdl_image_store;

/* The context and the queue outlive it. */
void fdl_image_store_init(fdl_image_store *store, fdl_context *context, cl_command_queue queue);
void fdl_image_store_free(fdl_image_store *store);

/* `most` is all that the caller may still come to ask for, this included. False if there is no
 * room. */
bool fdl_image_store_reserve(fdl_image_store *store, size_t size, size_t most,
                             fdl_resident *resident);

/* Fills a place that was reserved, and waits for that. False if the device fails. */
bool fdl_image_store_write(fdl_image_store *store, const fdl_resident *resident, const void *bytes,
                           size_t size);

/* Between these, no slab moves. */
void fdl_image_store_hold(fdl_image_store *store);
void fdl_image_store_let_go(fdl_image_store *store);

/* Makes room on the device by moving a slab to the host, so that nothing that was cached is lost.
 * False if it cannot. */
bool fdl_image_store_spill(fdl_image_store *store);

#endif
