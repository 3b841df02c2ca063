/* Making a whole operator out of a user's join or batcher.
 *
 * Such a descriptor has only a few functions that make decisions. An adapter is a built-in
 * descriptor that does all the rest, and calls those functions. The two are combined for each use
 * in a pipeline. The combined state is the user's state followed by the adapter's. */
#ifndef FDL_OPS_ADAPTER_H
#define FDL_OPS_ADAPTER_H

#include "core/operator.h"

extern const fdl_descriptor fdl_join_adapter, fdl_batcher_adapter;

/* Gives the descriptor with which a user's operator of any kind runs. It lies in the arena, because
 * the pipeline that holds `given` may be freed before the iterator. */
fdl_status fdl_adapt(const fdl_descriptor *given, fdl_arena *arena, const fdl_descriptor **adapted,
                     fdl_error *error);

/* The rest is for the adapters. */

typedef struct fdl_adapted {
    fdl_descriptor combined, given;
    size_t state_offset; /* of the adapter's state */
} fdl_adapted;

static inline const fdl_descriptor *fdl_adapter_given(const fdl_operator *op)
{
    return &((const fdl_adapted *)op->descriptor)->given;
}

static inline void *fdl_adapter_state(const fdl_operator *op)
{
    return (char *)op->state + ((const fdl_adapted *)op->descriptor)->state_offset;
}

/* Calls the user's `open`, before the adapter declares any column. */
fdl_status fdl_adapter_open_given(fdl_operator *op, fdl_error *error);

#endif
