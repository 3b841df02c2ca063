#include "engine/state/progress.h"

#include <string.h>

#include "core/base.h"
#include "core/thread.h"

enum {
    MAX_ENTRIES = 16,
};

fdl_snapshot *fdl_snapshot_new(fdl_pool *pool, int input_count)
{
    const size_t size =
        sizeof(fdl_snapshot) + (size_t)input_count * sizeof(struct fdl_input_progress);
    fdl_snapshot *snapshot = fdl_buffer_new(pool, size);
    if (!snapshot)
        return NULL;
    memset(snapshot, 0, size);
    atomic_init(&snapshot->references, 1);
    snapshot->input_count = input_count;
    return snapshot;
}

bool fdl_progress_wrap(fdl_progress *progress, int64_t pass, int64_t position, fdl_progress *input,
                       fdl_pool *pool)
{
    *progress = (fdl_progress){pass, position, fdl_snapshot_new(pool, 1)};
    if (progress->snapshot)
        progress->snapshot->inputs[0].after = fdl_progress_take(input);
    return progress->snapshot != NULL;
}

typedef struct recording {
    fdl_pool *pool;
    fdl_input_progress_fn read;
    const void *context;
    fdl_input_range changed;
} recording;

/* NOLINTNEXTLINE(misc-no-recursion): logarithmic in the inputs */
static fdl_snapshot *record(const recording *self, fdl_input_range inputs,
                            const fdl_snapshot *previous)
{
    int size = 1;
    while (inputs.end - inputs.first > size * MAX_ENTRIES)
        size *= MAX_ENTRIES;
    fdl_snapshot *snapshot =
        fdl_snapshot_new(self->pool, FDL_DIVIDE_UP(inputs.end - inputs.first, size));
    if (!snapshot)
        return NULL;
    snapshot->grouped = size > 1;
    for (int i = 0; i < snapshot->input_count; i++) {
        const int first = inputs.first + i * size, end = FDL_MIN(first + size, inputs.end);
        struct fdl_input_progress *entry = &snapshot->inputs[i];
        if (size == 1 || (previous && (end <= self->changed.first || first >= self->changed.end))) {
            *entry = size == 1 ? self->read(self->context, first) : previous->inputs[i];
            fdl_progress_retain(entry->after);
            continue;
        }
        entry->after.snapshot = record(self, (fdl_input_range){first, end},
                                       previous ? previous->inputs[i].after.snapshot : NULL);
        if (!entry->after.snapshot) {
            fdl_snapshot_release(snapshot);
            return NULL;
        }
    }
    return snapshot;
}

fdl_snapshot *fdl_snapshot_record(fdl_pool *pool, int input_count, fdl_input_progress_fn read,
                                  const void *context, const fdl_snapshot *previous,
                                  fdl_input_range changed)
{
    return record(&(recording){pool, read, context, changed}, (fdl_input_range){0, input_count},
                  previous);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
void fdl_snapshot_release(fdl_snapshot *snapshot)
{
    if (!fdl_release_reference(&snapshot->references))
        return;
    for (int i = 0; i < snapshot->input_count; i++) {
        if (snapshot->inputs[i].after.snapshot)
            fdl_snapshot_release(snapshot->inputs[i].after.snapshot);
    }
    fdl_buffer_release(snapshot->held_log);
    fdl_buffer_release(snapshot);
}
