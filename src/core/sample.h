/* A sample on its way through one stage.
 *
 * It owns nothing. Its values point into the stage's input, into the worker's scratch memory, or,
 * once the last operator to write a column has run, into the stage's output. */
#ifndef FDL_CORE_SAMPLE_H
#define FDL_CORE_SAMPLE_H

#include "core/operator.h"
#include "core/value.h"

/* Where a column leaves the stage: in a row of a batch, or else in a kept value. */
typedef struct fdl_output_slot {
    int writer; /* the id of the operator that may write there; -1 if the column does not leave */
    bool used;  /* a second write must leave the first readable */
    char *row;
    fdl_value *kept;
} fdl_output_slot;

/* The part of an image that one operator hands to the next. */
typedef struct fdl_window {
    fdl_view view;
    int x, y;          /* where the view lies in the image */
    int width, height; /* of the whole image */
} fdl_window;

struct fdl_sample {
    fdl_operator *op; /* the one that is running */
    fdl_ticket ticket;
    fdl_value *values;             /* by column id */
    fdl_output_slot *output_slots; /* by column id */
    bool *written;                 /* by column id; the engine clears it to check an operator */
    void **locals;                 /* by operator id, less `first_operator` */
    int first_operator;            /* the lowest id that its worker may run */
    fdl_window window;
    fdl_random random; /* the engine zeroes `drawn` for each operator */
    fdl_arena scratch;
    fdl_pool *pool;
    const atomic_bool *stopped;

    bool needs_all_columns; /* whatever the plan drops, since the record is being hashed */
    bool dropped;
    fdl_status failure; /* of the first call on the sample that failed */
    fdl_error cause;
};

#endif
