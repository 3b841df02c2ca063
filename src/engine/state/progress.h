/* A progress says where a part of the tree stands. It has all that is needed to go on from there.
 *
 * Every item carries the progress that follows it, however far the workers have run ahead. These
 * structures do not change once they are shared, so an item takes a reference and needs no copy. */
#ifndef FDL_ENGINE_STATE_PROGRESS_H
#define FDL_ENGINE_STATE_PROGRESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/pool.h"
#include "engine/state/origin.h"

/* Names the next output. A zeroed progress is the beginning. */
typedef struct fdl_progress {
    int64_t pass;
    int64_t position; /* in that pass; an expander counts within its next input sample instead */
    struct fdl_snapshot *snapshot; /* NULL for a sampler, which needs only its slot */
} fdl_progress;

/* One sample that an operator holds, or has held. The operator's held log is a pooled array of
 * these entries, in the order in which the samples came. The log only grows, so every snapshot can
 * tell from it which samples were held at that snapshot's time. */
typedef struct fdl_held_entry {
    fdl_origin origin;
    int64_t tag;
    atomic_int_fast64_t released_at; /* by the log's clock; INT64_MAX while it is held */
} fdl_held_entry;

/* Where the inputs of a batcher, an expander or a sequencer stood at one moment, and which samples
 * the operator held then. */
typedef struct fdl_snapshot {
    atomic_int references;
    fdl_held_entry *held_log;   /* may be NULL */
    int64_t entry_count, clock; /* of the log at that moment */
    /* With many inputs, each entry of `inputs` only links to a snapshot of a group of inputs.
     * Successive snapshots then share the groups that have not changed. A restored snapshot is
     * never grouped. */
    bool grouped;
    int input_count;
    struct fdl_input_progress {
        fdl_progress after;
        int64_t taken; /* in that pass; for an expander, see engine/run/expansion.h */
    } inputs[];
} fdl_snapshot;

/* The snapshot is zeroed, and has one reference. NULL when out of memory. */
fdl_snapshot *fdl_snapshot_new(fdl_pool *pool, int input_count);

/* Makes the progress of a batcher or an expander, which takes over the progress of its `input`.
 * False when out of memory. */
bool fdl_progress_wrap(fdl_progress *progress, int64_t pass, int64_t position, fdl_progress *input,
                       fdl_pool *pool);

/* Gives where one of an operator's inputs stands. The caller borrows the progress. */
typedef struct fdl_input_progress (*fdl_input_progress_fn)(const void *context, int input);

/* The inputs from `first` up to `end`. */
typedef struct fdl_input_range {
    int first, end;
} fdl_input_range;

/* Makes a snapshot of where `input_count` inputs stand now. `previous` is NULL, or an earlier
 * result of this function. Only the inputs in `changed` have advanced since then. NULL when out of
 * memory. */
fdl_snapshot *fdl_snapshot_record(fdl_pool *pool, int input_count, fdl_input_progress_fn read,
                                  const void *context, const fdl_snapshot *previous,
                                  fdl_input_range changed);

void fdl_snapshot_release(fdl_snapshot *snapshot);

static inline bool fdl_snapshot_holds(const fdl_snapshot *snapshot, int64_t entry)
{
    return snapshot->held_log[entry].released_at > snapshot->clock;
}

/* Where an input stood, by a progress that is not grouped. The caller borrows the result. */
static inline struct fdl_input_progress fdl_progress_input(fdl_progress progress, int input)
{
    return progress.snapshot ? progress.snapshot->inputs[input] : (struct fdl_input_progress){0};
}

static inline fdl_progress fdl_progress_retain(fdl_progress progress)
{
    if (progress.snapshot)
        atomic_fetch_add_explicit(&progress.snapshot->references, 1, memory_order_relaxed);
    return progress;
}

static inline void fdl_progress_drop(fdl_progress *progress)
{
    if (progress->snapshot)
        fdl_snapshot_release(progress->snapshot);
    progress->snapshot = NULL;
}

static inline fdl_progress fdl_progress_take(fdl_progress *progress)
{
    const fdl_progress taken = *progress;
    progress->snapshot = NULL;
    return taken;
}

#endif
