/* Change requests set a stage's workers or connector while the pipeline runs.
 *
 * A change never alters what is delivered, and never waits for a stage to drain. The tuner uses the
 * same requests, so it may later undo a change that the caller made. */
#ifndef FEEDLINE_REQUEST_H
#define FEEDLINE_REQUEST_H

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FDL_REQUEST_QUEUE 16 /* the maximum number of requests waiting at one operator */

typedef struct fdl_stage_settings {
    int workers;   /* 1 to 1,024; 1 for a serial stage; 0 when inline */
    int connector; /* 1 to 65,536 chunks */
} fdl_stage_settings;

typedef enum fdl_request_kind {
    FDL_SET_WORKERS,
    FDL_ADD_WORKERS, /* a negative value removes workers */
    FDL_SET_CONNECTOR,
    FDL_OWN_REQUEST,
} fdl_request_kind;

typedef struct fdl_request {
    size_t size; /* sizeof(fdl_request) */
    fdl_request_kind kind;
    int value;
    /* The callback for FDL_OWN_REQUEST, which may change `*settings`. It is called under the same
     * rules as a hook (see hooks.h). If it returns an error or leaves a setting out of range, the
     * pipeline stops. */
    fdl_status (*apply)(const struct fdl_request *request, fdl_stage_settings *settings,
                        fdl_error *error);
    void *context;
} fdl_request;

/* Applies a copy of the request to the stage that contains the operator, even if that stage is
 * blocked or its settings are pinned. Safe from any thread.
 *
 * The request is normally applied before the call returns. If a hook or another request is running,
 * the request is put in the operator's queue and the call returns at once. Requests to one stage
 * are applied in the order in which they were added. No request is applied after the run has
 * stopped.
 *
 * An unknown id, a bad value or a full queue is FDL_ERROR_USAGE, and does not affect the run. */
FDL_API fdl_status fdl_iterator_add_request(fdl_iterator *iterator, int operator_id,
                                            const fdl_request *request, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
