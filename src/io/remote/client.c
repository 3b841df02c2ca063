#include "io/remote/client.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/cpu.h"
#include "core/environment.h"
#include "core/fork.h"
#include "core/number.h"
#include "core/thread.h"

enum {
    DEFAULT_RETRIES = 12,
    DEFAULT_TIMEOUT = 30,
    CORES_PER_EVENT_LOOP = 4,
    MIN_CONNECTIONS = 16,
};

static atomic_int_fast64_t connections_taken;

/* Leaves `value` as it is if the variable is not set. */
static fdl_status read_number(const char *name, int min, int max, int64_t *value, fdl_error *error)
{
    const char *text = fdl_getenv(name, NULL);
    if (!text || (fdl_parse_int(text, value) && *value >= min && *value <= max))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "%s is '%s', not a whole number from %d to %d", name,
                    text, min, max);
}

/* Open files may use half of the file descriptors, and the program needs some too. Each client
 * takes only a part of the remainder, so that later clients get some. */
static int take_connections(int wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const int64_t left = (int64_t)FDL_MIN(limit.rlim_cur, INT32_MAX) * 7 / 16 - connections_taken;
    const int share = (int)FDL_MIN(wanted, FDL_MAX(left * 2 / 3, MIN_CONNECTIONS));
    connections_taken += share;
    return share;
}

static fdl_status start_event_loops(fdl_client *self, int connections, fdl_error *error)
{
    if (connections == 0)
        return FDL_OK;
    self->connections = take_connections(connections);
    const int wanted = connections > 1 ? fdl_cpu_share(1) / CORES_PER_EVENT_LOOP : 1;
    self->loop_count = FDL_CLAMP(wanted, 1, FDL_MAX_EVENT_LOOPS);
    for (int i = 0; i < self->loop_count; i++)
        FDL_TRY(fdl_event_loop_new(FDL_DIVIDE_UP(self->connections, self->loop_count),
                                   self->timeout * FDL_SECOND, &self->loops[i], error));
    return FDL_OK;
}

/* The libcurl in a wheel knows only where the certificates were on the system that built it. So the
 * usual paths are searched here. */
static const char *find_certificates(void)
{
    static const char *const paths[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch, Alpine */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    for (size_t i = 0; i < FDL_LENGTH(paths); i++) {
        if (access(paths[i], R_OK) == 0)
            return paths[i];
    }
    return NULL;
}

static fdl_client *allocate(void)
{
    fdl_client *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (fdl_client){
        .users = 1,
        .retries = DEFAULT_RETRIES,
        .timeout = DEFAULT_TIMEOUT,
        .nonce = (uint64_t)fdl_clock_read(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40,
        .fork_depth = fdl_fork_depth(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    fdl_condition_init(&self->stopping);
    return self;
}

fdl_status fdl_client_new(int connections, fdl_client **client, fdl_error *error)
{
    fdl_client *self = *client = allocate();
    if (!self)
        return fdl_fail_memory(error);
    FDL_TRY(read_number("FEEDLINE_RETRIES", 0, 1000000, &self->retries, error));
    FDL_TRY(read_number("FEEDLINE_TIMEOUT", 1, 86400, &self->timeout, error));
    FDL_TRY(fdl_s3_read(&self->s3, &self->arena, error));
    self->log = fdl_log_threshold();
    bool failed = false;
    self->certificates = fdl_copy_variable("CURL_CA_BUNDLE", &self->arena, &failed);
    if (!self->certificates)
        self->certificates = fdl_copy_variable("SSL_CERT_FILE", &self->arena, &failed);
    if (!self->certificates)
        self->certificates = find_certificates();
    return failed ? fdl_fail_memory(error) : start_event_loops(self, connections, error);
}

fdl_status fdl_client_share(fdl_client **shared, fdl_client **client, fdl_error *error)
{
    if (shared && *shared) {
        *client = *shared;
        (*client)->users++;
        return FDL_OK;
    }
    FDL_TRY(fdl_client_new(FDL_MAX_CONNECTIONS, client, error));
    if (shared)
        *shared = *client;
    return FDL_OK;
}

fdl_status fdl_client_new_like(const fdl_client *model, fdl_client **client, fdl_error *error)
{
    fdl_client *self = *client = allocate();
    if (!self)
        return fdl_fail_memory(error);
    self->borrows_settings = true;
    self->s3 = model->s3;
    self->certificates = model->certificates;
    self->retries = model->retries;
    self->timeout = model->timeout;
    return start_event_loops(self, 1, error);
}

static bool belongs_to_this_process(const fdl_client *client)
{
    return client && client->fork_depth == fdl_fork_depth();
}

void fdl_client_free(fdl_client *client)
{
    if (!belongs_to_this_process(client) || --client->users > 0)
        return;
    for (int i = 0; i < client->loop_count; i++)
        fdl_event_loop_free(client->loops[i]);
    connections_taken -= client->connections;
    pthread_cond_destroy(&client->stopping);
    pthread_mutex_destroy(&client->lock);
    if (!client->borrows_settings)
        fdl_s3_free(&client->s3);
    fdl_arena_free(&client->arena);
    free(client);
}

void fdl_client_stop(fdl_client *client)
{
    if (!belongs_to_this_process(client))
        return;
    pthread_mutex_lock(&client->lock);
    client->stopped = true;
    pthread_cond_broadcast(&client->stopping);
    pthread_mutex_unlock(&client->lock);
    for (int i = 0; i < client->loop_count && client->loops[i]; i++)
        fdl_event_loop_stop(client->loops[i]);
}

fdl_status fdl_client_check(const fdl_client *client, fdl_error *error)
{
    if (!belongs_to_this_process(client))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it was opened before a fork, and its connections are the parent's; open "
                        "it again in this process");
    return client->stopped ? fdl_fail(error, FDL_CANCELLED, "the run has stopped") : FDL_OK;
}

fdl_status fdl_client_perform(fdl_client *client, fdl_transfer *transfer, fdl_error *error)
{
    FDL_TRY(fdl_client_check(client, error));
    fdl_event_loop_perform(client->loops[client->transfers++ % (unsigned)client->loop_count],
                           transfer);
    return fdl_client_check(client, error);
}

fdl_status fdl_client_pause(fdl_client *client, double seconds, fdl_error *error)
{
    const struct timespec end = fdl_timespec(fdl_now() + (int64_t)(seconds * FDL_SECOND));
    pthread_mutex_lock(&client->lock);
    while (!client->stopped && pthread_cond_timedwait(&client->stopping, &client->lock, &end) == 0)
        continue;
    pthread_mutex_unlock(&client->lock);
    return fdl_client_check(client, error);
}
