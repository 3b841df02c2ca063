/* A thread that moves the bytes of many transfers, while those who asked for them sleep.
 *
 * With a libcurl handle of its own, each of hundreds of workers would take three descriptors and
 * parse the system's certificates. Here they share connections and certificates. */
#ifndef FDL_IO_REMOTE_PUMP_H
#define FDL_IO_REMOTE_PUMP_H

#include <feedline/status.h>
#include <semaphore.h>
#include <stdint.h>

typedef struct fdl_pump fdl_pump;

typedef struct fdl_transfer {
    void *handle;     /* a CURL; its callbacks run on the pump's thread */
    int64_t heard_at; /* which they set to the time whenever bytes come */
    /* Once a transfer that has begun is over, the pump's thread calls this to read the reply's
     * status and headers. It then frees the handle, and sets `handle` to NULL. */
    void (*conclude)(struct fdl_transfer *transfer);

    /* The pump's. */
    struct fdl_transfer *next, **link;
    sem_t finished;
    int result; /* a CURLcode */
} fdl_transfer;

/* Transfers beyond `connections` wait for their turn. One that hears nothing for `timeout`
 * nanoseconds ends with CURLE_OPERATION_TIMEDOUT. The caller frees `*pump`, also on failure. */
fdl_status fdl_pump_new(int connections, int64_t timeout, fdl_pump **pump, fdl_error *error);

/* Any thread may call these two. After the second, transfers end at once with
 * CURLE_ABORTED_BY_CALLBACK. */
void fdl_pump_perform(fdl_pump *pump, fdl_transfer *transfer);
void fdl_pump_stop(fdl_pump *pump);

/* Takes NULL. */
void fdl_pump_free(fdl_pump *pump);

#endif
