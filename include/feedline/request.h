/* Changing an execution tree while it runs. No change alters what is delivered, or waits for a
 * stage to drain. The tuner makes the same requests, and may later undo one made by hand. */
#ifndef FEEDLINE_REQUEST_H
#define FEEDLINE_REQUEST_H

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FDL_REQUEST_QUEUE 16 /* requests that may wait at one operator */

typedef struct fdl_stage_settings {
    int workers;   /* 1 to 1,024; 1 for a serial stage; 0 when inline */
    int connector; /* 1 to 65,536 chunks */
} fdl_stage_settings;

typedef enum fdl_request_kind {
    FDL_SET_WORKERS,
    FDL_ADD_WORKERS, /* a negative value takes some away */
    FDL_SET_CONNECTOR,
    FDL_OWN_REQUEST,
} fdl_request_kind;

typedef struct fdl_request {
    size_t size; /* sizeof(fdl_request) */
    fdl_request_kind kind;
    int value;
    /* What FDL_OWN_REQUEST does. It is called as a hook is (hooks.h), and may change the stage's
     * settings. An error, or a setting out of range, stops the pipeline. */
    fdl_status (*apply)(const struct fdl_request *request, fdl_stage_settings *settings,
                        fdl_error *error);
    void *context;
} fdl_request;

/* Applies a copy of the request to the stage that holds the operator, also if that stage is blocked
 * or pinned. That happens before the call returns, unless a hook or another request is running:
 * then it waits in the operator's queue, and the call does not. Requests to one stage apply in the
 * order in which they were added, and none does once the run has stopped. An unknown id, a bad
 * value and a full queue are FDL_ERROR_USAGE, and leave the run as it is. Safe from any thread. */
FDL_API fdl_status fdl_iterator_add_request(fdl_iterator *iterator, int operator_id,
                                            const fdl_request *request, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
