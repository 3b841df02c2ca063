/* A client holds what the downloads of a source share: settings from the environment, and
 * connections.
 *
 * Any thread may use a client. A client belongs to the process that made it. In a forked child it
 * refuses transfers, and leaves the parent's connections alone. */
#ifndef FDL_IO_REMOTE_CLIENT_H
#define FDL_IO_REMOTE_CLIENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "core/log.h"
#include "io/remote/event_loop.h"
#include "io/remote/s3.h"

#define FDL_MAX_EVENT_LOOPS 8
#define FDL_MAX_CONNECTIONS 1024
#define FDL_DOWNLOADERS 64 /* the default number of threads that wait for servers */

typedef struct fdl_client {
    int users; /* the number of sources, which open and close on one thread at a time */
    fdl_arena arena;
    fdl_s3 s3;
    bool borrows_settings;    /* from the `model` of fdl_client_new_like() */
    const char *certificates; /* a file's path, or NULL for libcurl's default */
    int64_t retries, timeout; /* `timeout` is in seconds */
    uint64_t nonce;           /* differs from every other client's */
    unsigned fork_depth;
    fdl_log_level log;
    atomic_int_fast64_t next_warning_time; /* no warning of retries is logged before then */
    fdl_event_loop *loops[FDL_MAX_EVENT_LOOPS];
    int loop_count, connections;
    atomic_uint transfers;
    atomic_bool answered; /* some server has replied to this client */

    pthread_mutex_t lock;
    pthread_cond_t stopping;
    atomic_bool stopped; /* set under the lock */
} fdl_client;

/* The client gets fewer connections if file descriptors are scarce. A client with 0 connections
 * does not load libcurl and must not transfer anything; a reader of local files uses one only for
 * its `stopped` flag. The caller frees `*client`, also on failure. */
fdl_status fdl_client_new(int connections, fdl_client **client, fdl_error *error);

/* Makes a client for a source. If `shared` is not NULL, the first call stores its client there, and
 * later calls with the same `shared` get that client. Every caller frees its `*client`. */
fdl_status fdl_client_share(fdl_client **shared, fdl_client **client, fdl_error *error);

/* As fdl_client_new(), but for one transfer at a time, and with the settings of `model`. `model`
 * must outlive the new client. */
fdl_status fdl_client_new_like(const fdl_client *model, fdl_client **client, fdl_error *error);

/* Accepts NULL. */
void fdl_client_free(fdl_client *client);

/* Ends all current and future transfers and pauses. Accepts NULL. */
void fdl_client_stop(fdl_client *client);

/* These three fail only if the client has stopped, or belongs to the parent process. */
fdl_status fdl_client_check(const fdl_client *client, fdl_error *error);
fdl_status fdl_client_perform(fdl_client *client, fdl_transfer *transfer, fdl_error *error);
fdl_status fdl_client_pause(fdl_client *client, double seconds, fdl_error *error);

#endif
