/* Downloads a range of an object, following redirects and retrying as needed. */
#ifndef FDL_IO_REMOTE_DOWNLOAD_H
#define FDL_IO_REMOTE_DOWNLOAD_H

#include "io/remote/object_info.h"

#define FDL_WHOLE_OBJECT INT64_MAX

typedef struct fdl_download {
    fdl_object *object;
    int64_t offset, size;
    /* Receives the bytes in order, on another thread. `at` counts from `offset`, and goes back to 0
     * if the download starts over. */
    fdl_status (*put)(void *context, int64_t at, const char *bytes, size_t size, fdl_error *error);
    void *context;
    /* Take the object's version from the reply, and do not compare it. The range must then start at
     * 0, and may reach past the end of the object. */
    bool learns_version;

    int64_t done;
    /* Set only with `learns_version`. The first says whether the object's validator depends on
     * nothing but the file's size and date. `age` is the number of seconds from that date to the
     * reply. */
    bool validator_is_date;
    int64_t age;
} fdl_download;

fdl_status fdl_download_run(fdl_download *download, fdl_error *error);

/* The rest is implemented in request.c. */

typedef struct fdl_request_outcome {
    bool is_transient;   /* the failure may go away, so the request is worth repeating */
    bool unanswered;     /* no server was reached */
    double pause;        /* the seconds that the server asks the client to wait */
    char *redirect;      /* the address to ask instead, or NULL; the caller frees it */
    bool new_aws_region; /* the reply named the bucket's AWS region, so ask again */
} fdl_request_outcome;

/* Where one request goes. */
typedef struct fdl_destination {
    const char *redirect; /* NULL for the object's own address */
    bool in_store;        /* this request and all before it go to the object's S3 store */
} fdl_destination;

/* Makes one request for the bytes that are still missing. */
fdl_status fdl_download_request(fdl_download *download, fdl_destination destination,
                                fdl_request_outcome *outcome, fdl_error *error);

#endif
