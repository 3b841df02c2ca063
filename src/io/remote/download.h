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
    /* With `learns`: whether the marks depend on nothing but the file's size and date, and how many
     * seconds before the reply that date is. */
    bool is_marked_by_date;
    int64_t age;
} fdl_download;

fdl_status fdl_download_run(fdl_download *download, fdl_error *error);

/* request.c */

typedef struct fdl_outcome {
    bool may_pass;   /* the failure is of a kind that is worth another try */
    bool unanswered; /* no server was reached */
    double pause;    /* in seconds, that the server asks for */
    char *redirect;  /* where to ask instead; the caller frees it */
    bool new_region; /* the bucket's region has been learned, so the next request may succeed */
} fdl_outcome;

/* Where one request goes. */
typedef struct fdl_hop {
    const char *redirect; /* NULL for the object's own address */
    bool in_store;        /* it goes to the object's S3 store, as did all hops before it */
} fdl_hop;

/* Asks once for what is left. */
fdl_status fdl_download_request(fdl_download *download, fdl_hop hop, fdl_outcome *outcome,
                                fdl_error *error);

#endif
