/* Neighbouring items of one pass, which move between stages together. */
#ifndef FDL_ENGINE_RUN_CHUNK_H
#define FDL_ENGINE_RUN_CHUNK_H

#include "engine/plan/plan.h"
#include "engine/run/expansion.h"
#include "engine/run/item.h"

typedef enum fdl_ending {
    FDL_GOES_ON,
    FDL_ENDS_PASS,
    FDL_ENDS_REPLAY, /* of the samples that a resumed operator held */
} fdl_ending;

/* Samples that were claimed for a chunk and handed back; the fields are as in a claim. */
typedef struct fdl_remainder {
    struct fdl_chunk *from;
    const fdl_origin *replay;
    int64_t first, count;
} fdl_remainder;

/* The tree's lock guards the fields. An item belongs to the worker that claimed it. */
typedef struct fdl_chunk {
    struct fdl_chunk *next; /* in its connector */
    const fdl_stage_plan *stage;
    int64_t pass;
    int64_t count; /* may be 0 */
    fdl_ending ending;
    fdl_progress after; /* once it has ended its pass */
    size_t bytes;       /* as counted against the memory budget */

    fdl_remainder remainder; /* its count is 0 unless the chunk waits for a worker */
    fdl_expansion expansion; /* in an expander's stage */

    int writers; /* claims that are still filling it */
    bool filled;
    bool held;        /* until hooks have seen it */
    int64_t *outputs; /* for hooks: a buffer with each of the stage's operators' count, or NULL */
    int64_t taken;    /* items that the next stage, or the caller, has claimed */
    int readers;      /* claims that are still reading it */

    _Alignas(fdl_item) char items[];
} fdl_chunk;

/* Whoever fills an item initialises it. NULL when out of memory. */
fdl_chunk *fdl_chunk_new(const fdl_stage_plan *stage, int64_t pass, int64_t count, fdl_pool *pool);

/* Makes it one that hooks are to see. False when out of memory. */
bool fdl_chunk_hold(fdl_chunk *chunk, fdl_pool *pool);

/* Frees the items that were not taken, too. */
void fdl_chunk_free(fdl_chunk *chunk);

static inline fdl_item *fdl_chunk_item(fdl_chunk *chunk, int64_t index)
{
    return fdl_item_at(chunk->items, chunk->stage->output->count, index);
}

/* Closes the gaps that dropped items leave. Their faults go to `dropped`. */
void fdl_chunk_compact(fdl_chunk *chunk, fdl_item *dropped);

/* The memory that it holds. Its items are initialised, and none has been taken. */
size_t fdl_chunk_measure(fdl_chunk *chunk);

#endif
