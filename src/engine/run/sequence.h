/* Making the moves that a sequencing operator asks for.
 *
 * Its stage has one worker. A claim hands that worker a chunk from each input that has one, and an
 * empty chunk to fill; it then moves items until it needs an input that has run dry.
 *
 * After a resume, the samples that operators held are read again before anything else. They are
 * passed down unseen to the operator that held them. */
#ifndef FDL_ENGINE_RUN_SEQUENCE_H
#define FDL_ENGINE_RUN_SEQUENCE_H

#include "engine/run/chunk.h"
#include "engine/run/held_set.h"
#include "engine/run/worker.h"

typedef struct fdl_feed {
    fdl_chunk *chunk; /* being taken from; it has left its connector */
    bool spent;       /* all of that chunk, its ending too, has been taken */
    bool replaying;
    int64_t empty_passes; /* how many of its last passes in a row had no samples */
    int64_t takes;        /* during this claim */
    fdl_progress after;   /* what was taken last */
} fdl_feed;

/* It belongs to the worker during a claim, and is under the tree's lock between claims. */
typedef struct fdl_sequence {
    const fdl_stage_plan *stage;
    fdl_feed *feeds; /* by input */
    fdl_input_cursor *inputs;
    fdl_flow flow;
    int wanted;         /* the input that it cannot go on without, or -1 */
    int64_t cut_before; /* it needs nothing more of its input's passes below this */
    atomic_int_fast64_t inputs_cut_before; /* as a later stage asked; it may rise at any time */
    bool failed;
    bool rewinds; /* its held samples cannot be read again one by one; see fdl_mark */
    fdl_held_set holding;
    fdl_progress last_marked; /* if its mark is grouped */
    fdl_input_range moved;    /* since then */
    fdl_item *unpacked;       /* the held item that was last looked at */

    /* While it is being resumed. */
    bool replaying;
    fdl_mark *saved;
    int64_t recovered;           /* of the saved samples, while it catches up after a rewind */
    struct fdl_awaited *awaited; /* what it held, by origin */
} fdl_sequence;

/* After this many passes in a row without a sample, an operator is taken to have none. One rank's
 * share of a pass may be empty while the data is not, and the rank must then go on with the others.
 * Files that are dealt in turn come round within `world` passes, and shuffled ones get 64 more. */
static inline int64_t fdl_max_empty_passes(const fdl_operator *op)
{
    return op->partitioned && op->run->world > 1 ? op->run->world + 64 : 1;
}

/* NULL when out of memory. */
fdl_sequence *fdl_sequence_new(const fdl_stage_plan *stage);

/* Frees its feeds' chunks too. Takes NULL. */
void fdl_sequence_free(fdl_sequence *sequence);

/* Goes on from a saved progress that has a mark. The caller says which feeds are replaying. False
 * when out of memory. */
bool fdl_sequence_restore(fdl_sequence *sequence, fdl_progress progress);

/* Fills `to` with up to its count of items, and sets its count and ending. */
void fdl_sequence_run(fdl_sequence *sequence, fdl_worker *worker, fdl_chunk *to);

#endif
