/* What the downloads of one source share: settings from the environment, and connections.
 *
 * Any thread may use it. It belongs to the process that made it: in a forked child it refuses
 * transfers, and leaves the parent's connections alone. */
#ifndef FDL_IO_REMOTE_CLIENT_H
#define FDL_IO_REMOTE_CLIENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "core/log.h"
#include "io/remote/pump.h"
#include "io/remote/s3.h"

#define FDL_MAX_PUMPS 8
#define FDL_MAX_CONNECTIONS 1024
#define FDL_DOWNLOADERS 64 /* threads that wait for a server, unless something says otherwise */

typedef struct fdl_client {
    int users; /* sources; they open and close on one thread at a time */
    fdl_arena arena;
    fdl_s3 s3;
    bool borrows_settings;    /* from the client that it was made like */
    const char *certificates; /* NULL for libcurl's own */
    int64_t retries, timeout; /* the second in seconds */
    uint64_t nonce;           /* differs from every other client's */
    unsigned fork_depth;
    fdl_log_level log;
    atomic_int_fast64_t quiet_until; /* when it may next warn of retries */
    fdl_pump *pumps[FDL_MAX_PUMPS];
    int pump_count, connections;
    atomic_uint transfers;
    atomic_bool answered; /* some server has */

    pthread_mutex_t lock;
    pthread_cond_t stopping;
    atomic_bool stopped; /* set under the lock */
} fdl_client;

/* It gets fewer connections if descriptors are short. The caller frees `*client`, also on failure.
 */
fdl_status fdl_client_new(int connections, fdl_client **client, fdl_error *error);

/* The same for a source. If `shared` is not NULL, all sources that give it get one client, which
 * the first leaves there. Each frees it. */
fdl_status fdl_client_share(fdl_client **shared, fdl_client **client, fdl_error *error);

/* As fdl_client_new(), for one transfer at a time, with the settings of a client that outlives it.
 */
fdl_status fdl_client_new_like(const fdl_client *model, fdl_client **client, fdl_error *error);

/* Takes NULL. */
void fdl_client_free(fdl_client *client);

/* Ends all transfers and pauses, now and from now on. Takes NULL. */
void fdl_client_stop(fdl_client *client);

/* These fail only if it has stopped, or is the parent's. */
fdl_status fdl_client_check(const fdl_client *client, fdl_error *error);
fdl_status fdl_client_perform(fdl_client *client, fdl_transfer *transfer, fdl_error *error);
fdl_status fdl_client_pause(fdl_client *client, double seconds, fdl_error *error);

#endif
