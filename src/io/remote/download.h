/* Getting a range of an object, with as many requests as that takes. */
#ifndef FDL_IO_REMOTE_DOWNLOAD_H
#define FDL_IO_REMOTE_DOWNLOAD_H

#include "io/remote/object.h"

#define FDL_WHOLE_OBJECT INT64_MAX

typedef struct fdl_download {
    fdl_object *object;
    int64_t offset, size;
    /* Takes the bytes in order, on another thread. `at` counts from `offset`, and goes back to 0 if
     * the download starts over. */
    fdl_status (*put)(void *context, int64_t at, const char *bytes, size_t size, fdl_error *error);
    void *context;
    bool learns; /* the version from the reply; the range then starts at 0, and may be too long */

    int64_t done;
} fdl_download;

fdl_status fdl_download_run(fdl_download *download, fdl_error *error);

/* request.c */

typedef struct fdl_outcome {
    bool may_pass;   /* the failure is of a kind that is worth another try */
    bool unanswered; /* no server was reached */
    double pause;    /* in seconds, that the server asks for */
    char *redirect;  /* where to ask instead; the caller frees it */
} fdl_outcome;

/* Asks once for what is left. `redirect` replaces the object's address unless it is NULL. */
fdl_status fdl_download_request(fdl_download *download, const char *redirect, fdl_outcome *outcome,
                                fdl_error *error);

#endif
