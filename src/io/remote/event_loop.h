/* An event loop is a thread that runs many libcurl transfers at once. The threads that asked for
 * the transfers sleep until these end.
 *
 * If each of hundreds of workers ran its own transfers, each would use three file descriptors and
 * parse the system's certificates. Through an event loop they share connections and
 * certificates. */
#ifndef FDL_IO_REMOTE_EVENT_LOOP_H
#define FDL_IO_REMOTE_EVENT_LOOP_H

#include <feedline/status.h>
#include <semaphore.h>
#include <stdint.h>

typedef struct fdl_event_loop fdl_event_loop;

typedef struct fdl_transfer {
    void *handle;          /* a CURL, whose callbacks run on the event loop's thread */
    int64_t last_activity; /* the callbacks set this to the current time whenever bytes arrive */
    /* When a transfer that has begun is over, the event loop's thread calls this function, which
     * reads the reply's status and headers. The thread then frees the handle, and sets `handle` to
     * NULL. */
    void (*on_finish)(struct fdl_transfer *transfer);

    /* Only the event loop writes these. */
    struct fdl_transfer *next, **link;
    sem_t finished;
    int result; /* a CURLcode */
} fdl_transfer;

/* At most `connections` transfers run at once, and the others wait in a queue. A transfer that
 * receives nothing for `timeout` nanoseconds ends with CURLE_OPERATION_TIMEDOUT. This function
 * loads libcurl if need be. The caller frees `*loop`, also on failure. */
fdl_status fdl_event_loop_new(int connections, int64_t timeout, fdl_event_loop **loop,
                              fdl_error *error);

/* Any thread may call these two. The first returns when the transfer is over. After the second, all
 * transfers end at once with CURLE_ABORTED_BY_CALLBACK. */
void fdl_event_loop_perform(fdl_event_loop *loop, fdl_transfer *transfer);
void fdl_event_loop_stop(fdl_event_loop *loop);

/* Accepts NULL. */
void fdl_event_loop_free(fdl_event_loop *loop);

#endif
