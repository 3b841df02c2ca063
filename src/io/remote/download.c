#include "io/remote/download.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/random.h"
#include "io/remote/url.h"

/* In seconds. */
#define FIRST_PAUSE 0.05
#define MIN_REPORTED_PAUSE 1.0
#define MAX_PAUSE 30.0
#define MAX_RETRY_AFTER 300.0

enum {
    MAX_REDIRECTS = 10,
    MAX_RETRIES_OF_UNKNOWN_SERVER = 4, /* a server that never replied is probably mistyped */
};

static bool is_secure(const char *address)
{
    return strncasecmp(address, "https://", 8) == 0;
}

/* Redirects are followed here, because libcurl would pass a session token on to any host. Once a
 * redirect has left the S3 store, no later request is signed, because another host has then chosen
 * the object. */
static fdl_status request_with_redirects(fdl_download *self, fdl_request_outcome *outcome,
                                         fdl_error *error)
{
    const fdl_object *object = self->object;
    bool secure = is_secure(object->address), in_store = fdl_object_is_s3(object);
    fdl_status status =
        fdl_download_request(self, (fdl_destination){NULL, in_store}, outcome, error);
    for (int count = 0; outcome->redirect || outcome->new_aws_region; count++) {
        char *target = outcome->redirect;
        const char *address = target ? target : object->address;
        *outcome = (fdl_request_outcome){0};
        if (target && in_store)
            in_store = fdl_s3_signs_for(&object->client->s3, object->s3.bucket, target);
        if (count == MAX_REDIRECTS)
            status = fdl_fail(error, FDL_ERROR_SYSTEM, "the server redirects more than %d times",
                              MAX_REDIRECTS);
        else if (target && secure && !is_secure(target))
            status = fdl_fail(error, FDL_ERROR_SYSTEM,
                              "the server redirects from https to an address without it");
        else
            status =
                fdl_download_request(self, (fdl_destination){target, in_store}, outcome, error);
        secure = is_secure(address);
        free(target);
    }
    return status;
}

/* Exponential backoff. The jitter keeps workers that failed together from retrying together. */
static double choose_pause(const fdl_request_outcome *outcome, int failures)
{
    const double jitter = (double)(fdl_hash(0, (uint64_t)fdl_now()) % 1024) / 1024;
    const double backoff = fmin(ldexp(FIRST_PAUSE, FDL_MIN(failures, 30)), MAX_PAUSE);
    return backoff * (1 + jitter) / 2 + fmin(outcome->pause, MAX_RETRY_AFTER);
}

static int64_t retries_for(const fdl_object *object, const fdl_request_outcome *outcome)
{
    const fdl_client *client = object->client;
    if (object->retries_exhausted)
        return 0;
    return outcome->unanswered && !client->answered
               ? FDL_MIN(client->retries, MAX_RETRIES_OF_UNKNOWN_SERVER)
               : client->retries;
}

/* The bytes of two replies can be joined only if a validator shows that they are of the same
 * version. */
static bool can_resume(const fdl_download *self)
{
    return !self->learns_version && self->object->has_ranges &&
           fdl_object_has_validator(self->object);
}

/* Without a warning, an outage would look like a hang. Only one of the waiting threads logs it. */
static void warn_of_pause(const fdl_object *object, double pause, const fdl_error *error)
{
    fdl_client *client = object->client;
    int_fast64_t until = client->next_warning_time;
    const int64_t now = fdl_now();
    if (error && pause >= MIN_REPORTED_PAUSE && now >= until &&
        atomic_compare_exchange_strong(&client->next_warning_time, &until,
                                       now + (int64_t)(MAX_PAUSE * FDL_SECOND)))
        fdl_log(client->log, FDL_LOG_WARNING, "%s: %s; trying again in %.0f s",
                fdl_url_shown(object->address).chars, error->message, pause);
}

fdl_status fdl_download_run(fdl_download *download, fdl_error *error)
{
    for (int failures = 0; download->size > 0; failures++) {
        const int64_t before = download->done;
        fdl_request_outcome outcome;
        const fdl_status status = request_with_redirects(download, &outcome, error);
        if (status == FDL_OK && download->object->retries_exhausted)
            download->object->retries_exhausted = false;
        if (status == FDL_OK || status == FDL_CANCELLED || !outcome.is_transient)
            return status;
        download->done = can_resume(download) ? download->done : 0;
        failures = download->done > before ? 0 : failures;
        if (failures >= retries_for(download->object, &outcome)) {
            if (failures > 0)
                fdl_error_append(error, " (tried %d times)", failures + 1);
            download->object->retries_exhausted = true;
            return status;
        }
        const double pause = choose_pause(&outcome, failures);
        warn_of_pause(download->object, pause, error);
        FDL_TRY(fdl_client_pause(download->object->client, pause, error));
    }
    return FDL_OK;
}
