/* What is known about a remote object: its address and its version. object.h has the functions that
 * make and read an object, and download.h the requests beneath them. */
#ifndef FDL_IO_REMOTE_OBJECT_INFO_H
#define FDL_IO_REMOTE_OBJECT_INFO_H

#include <xxhash.h>

#include "io/remote/client.h"

/* What a server says about an object. A string is empty if the server did not send that header. A
 * validator, in HTTP's terms, is the ETag or the Last-Modified date. */
typedef struct fdl_object_version {
    int64_t size; /* -1 if unknown */
    char etag[128], last_modified[40], encoding[16];
} fdl_object_version;

typedef struct fdl_object {
    fdl_client *client;
    char *address;                 /* may hold secrets; for S3, it is in the user's AWS region */
    fdl_s3_target s3;              /* zeroed unless the object is in S3 */
    atomic_bool retries_exhausted; /* retrying did not help, so other threads fail at once */

    fdl_object_version version;
    bool has_ranges, redirects;
    XXH128_hash_t key;   /* identifies the object and its version in the disk cache */
    bool is_unavailable; /* the server lacks the object, or denies access to it */
} fdl_object;

static inline bool fdl_object_is_s3(const fdl_object *object)
{
    return object->s3.bucket != NULL;
}

/* Whether the object has a validator, which would show that another file of the same size has
 * replaced it. */
static inline bool fdl_object_has_validator(const fdl_object *object)
{
    return object->version.etag[0] || object->version.last_modified[0];
}

static inline fdl_status fdl_object_fail_changed(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_SYSTEM,
                    "it has changed on the server since the pipeline was opened");
}

#endif
