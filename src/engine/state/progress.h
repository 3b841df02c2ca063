/* Where a part of the tree stands: all that is needed to go on from there.
 *
 * Every item carries the progress that follows it, however far the workers have run ahead. Nothing
 * here changes once it is shared, so that costs a reference and not a copy. */
#ifndef FDL_ENGINE_STATE_PROGRESS_H
#define FDL_ENGINE_STATE_PROGRESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/pool.h"

/* The next output. A zeroed progress is the beginning. */
typedef struct fdl_progress {
    int64_t pass, position;
    struct fdl_mark *mark; /* NULL for a sampler, whose slot says all */
} fdl_progress;

/* Where a sample can be read again. */
typedef struct fdl_origin {
    int64_t pass, slot;
    int sampler;
    int replacements; /* bad records that held this slot before */
} fdl_origin;

/* One sample that an operator has held. A journal is a pooled array of these, in the order in which
 * they came. It only grows, so each mark can see it as it was. */
typedef struct fdl_journal_entry {
    fdl_origin origin;
    int64_t tag;
    atomic_int_fast64_t left; /* the clock when it was let go; INT64_MAX until then */
} fdl_journal_entry;

/* The progress beneath an operator that makes batches or orders a stream. */
typedef struct fdl_mark {
    atomic_int references;
    fdl_journal_entry *journal; /* may be NULL */
    int64_t entry_count, clock;
    /* With many inputs, each entry of `inputs` only links to a mark for a group of them, so that
     * marks share the groups that have not moved. A restored mark is never grouped. */
    bool grouped;
    /* The held samples come from an expander, so they have no origin at which to read them again.
     * A resumed run rewinds the operator's one input to the oldest of them instead. `inputs[0]` is
     * that point, `inputs[1]` is the pass and the count to catch up to, and an entry's `slot` is
     * the sample's number in the input's pass. */
    bool rewinds;
    int input_count;
    struct fdl_mark_input {
        fdl_progress after;
        int64_t taken; /* in that pass */
    } inputs[];
} fdl_mark;

/* Zeroed, with one reference. NULL when out of memory. */
fdl_mark *fdl_mark_new(fdl_pool *pool, int input_count);

/* Where an input of an operator stands. It is borrowed. */
typedef struct fdl_mark_input (*fdl_input_reader)(const void *context, int input);

/* The inputs from `first` up to `end`. */
typedef struct fdl_input_range {
    int first, end;
} fdl_input_range;

/* A mark of where `input_count` inputs stand now. `previous` is NULL, or an earlier mark made here,
 * since which only the inputs in `changed` have moved. NULL when out of memory. */
fdl_mark *fdl_mark_record(fdl_pool *pool, int input_count, fdl_input_reader read,
                          const void *context, const fdl_mark *previous, fdl_input_range changed);

void fdl_mark_release(fdl_mark *mark);

static inline bool fdl_mark_holds(const fdl_mark *mark, int64_t entry)
{
    return mark->journal[entry].left > mark->clock;
}

static inline fdl_progress fdl_progress_retain(fdl_progress progress)
{
    if (progress.mark)
        atomic_fetch_add_explicit(&progress.mark->references, 1, memory_order_relaxed);
    return progress;
}

static inline void fdl_progress_drop(fdl_progress *progress)
{
    if (progress->mark)
        fdl_mark_release(progress->mark);
    progress->mark = NULL;
}

static inline fdl_progress fdl_progress_take(fdl_progress *progress)
{
    const fdl_progress taken = *progress;
    progress->mark = NULL;
    return taken;
}

/* Orders origins by sampler, pass and slot, as for qsort(). */
int fdl_origin_compare(const void *left, const void *right);

#endif
