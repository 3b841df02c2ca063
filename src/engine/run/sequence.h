/* Carrying out a sequencer's decisions (see core/sequencer.h).
 *
 * A sequencer's stage has one worker. A claim gives that worker a chunk from each input that has
 * one, and an empty chunk to fill. The worker goes on until it needs an input whose chunk is used
 * up.
 *
 * A resumed run begins with a replay, which gives each operator back the samples that it held. The
 * samplers read just those samples again. Each sample passes through any earlier sequencers without
 * their seeing it, until it reaches the operator that held it. An expander on the way gives only
 * the outputs that were held. */
#ifndef FDL_ENGINE_RUN_SEQUENCE_H
#define FDL_ENGINE_RUN_SEQUENCE_H

#include "engine/run/chunk.h"
#include "engine/run/held_set.h"
#include "engine/run/worker.h"

/* Reads one input, chunk by chunk. */
typedef struct fdl_input_reader {
    fdl_chunk *chunk; /* the chunk being read, which has left its connector */
    bool exhausted;   /* the chunk's items and its ending have all been taken */
    bool replaying;
    int64_t empty_passes; /* how many of the latest passes in a row had no samples */
    int64_t takes;        /* the items taken during this claim */
    fdl_progress after;   /* the progress after what was taken last */
} fdl_input_reader;

/* A sequence belongs to the worker during a claim. Between claims, the tree's lock guards it. */
typedef struct fdl_sequence {
    const fdl_stage_plan *stage;
    fdl_input_reader *readers; /* by input */
    fdl_input_cursor *inputs;
    fdl_stream_state stream;
    int wanted;         /* the input that the sequencer is waiting for, or -1 */
    int64_t cut_before; /* nothing more is needed of the input's passes below this */
    atomic_int_fast64_t inputs_cut_before; /* a later stage may raise this at any time */
    bool failed;
    fdl_held_set held_set;
    fdl_progress last_recorded; /* set only if its snapshot is grouped */
    fdl_input_range changed;    /* the inputs that have advanced since then */
    fdl_item *unpacked;         /* the held item that was last looked at */

    /* These are used during the replay. */
    bool replaying;
    fdl_snapshot *saved;
    fdl_origin_list all_held;             /* the saved samples of all operators */
    struct fdl_expected_sample *expected; /* the saved samples, sorted by origin */
} fdl_sequence;

/* After this many passes in a row without a sample, an operator is taken to have none. One rank's
 * share of a pass may be empty while the data is not, and the rank must then go on with the others.
 * Files that are assigned to the ranks in turn come round within `world` passes, and shuffled ones
 * get 64 more. */
static inline int64_t fdl_max_empty_passes(const fdl_operator *op)
{
    return op->partitioned && op->run->world > 1 ? op->run->world + 64 : 1;
}

/* NULL when out of memory. */
fdl_sequence *fdl_sequence_new(const fdl_stage_plan *stage);

/* Also frees the readers' chunks. Accepts NULL. */
void fdl_sequence_free(fdl_sequence *sequence);

/* Goes on from a saved progress. The caller has set `replaying` in each reader.
 * False when out of memory. */
bool fdl_sequence_restore(fdl_sequence *sequence, fdl_progress progress, fdl_origin_list all_held);

/* Fills `to` with up to its count of items, and sets its count and ending. */
void fdl_sequence_run(fdl_sequence *sequence, fdl_worker *worker, fdl_chunk *to);

#endif
