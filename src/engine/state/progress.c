#include "engine/state/progress.h"

#include <string.h>

#include "core/base.h"

enum {
    MAX_ENTRIES = 16,
};

fdl_mark *fdl_mark_new(fdl_pool *pool, int input_count)
{
    const size_t size = sizeof(fdl_mark) + (size_t)input_count * sizeof(struct fdl_mark_input);
    fdl_mark *mark = fdl_buffer_new(pool, size);
    if (!mark)
        return NULL;
    memset(mark, 0, size);
    atomic_init(&mark->references, 1);
    mark->input_count = input_count;
    return mark;
}

typedef struct recording {
    fdl_pool *pool;
    fdl_input_reader read;
    const void *context;
    fdl_input_range changed;
} recording;

/* NOLINTNEXTLINE(misc-no-recursion): logarithmic in the inputs */
static fdl_mark *record(const recording *self, fdl_input_range inputs, const fdl_mark *previous)
{
    int size = 1;
    while (inputs.end - inputs.first > size * MAX_ENTRIES)
        size *= MAX_ENTRIES;
    fdl_mark *mark = fdl_mark_new(self->pool, FDL_DIVIDE_UP(inputs.end - inputs.first, size));
    if (!mark)
        return NULL;
    mark->grouped = size > 1;
    for (int i = 0; i < mark->input_count; i++) {
        const int first = inputs.first + i * size, end = FDL_MIN(first + size, inputs.end);
        struct fdl_mark_input *entry = &mark->inputs[i];
        if (size == 1 || (previous && (end <= self->changed.first || first >= self->changed.end))) {
            *entry = size == 1 ? self->read(self->context, first) : previous->inputs[i];
            fdl_progress_retain(entry->after);
            continue;
        }
        entry->after.mark = record(self, (fdl_input_range){first, end},
                                   previous ? previous->inputs[i].after.mark : NULL);
        if (!entry->after.mark) {
            fdl_mark_release(mark);
            return NULL;
        }
    }
    return mark;
}

fdl_mark *fdl_mark_record(fdl_pool *pool, int input_count, fdl_input_reader read,
                          const void *context, const fdl_mark *previous, fdl_input_range changed)
{
    return record(&(recording){pool, read, context, changed}, (fdl_input_range){0, input_count},
                  previous);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
void fdl_mark_release(fdl_mark *mark)
{
    if (atomic_fetch_sub(&mark->references, 1) > 1)
        return;
    for (int i = 0; i < mark->input_count; i++) {
        if (mark->inputs[i].after.mark)
            fdl_mark_release(mark->inputs[i].after.mark);
    }
    fdl_buffer_release(mark->journal);
    fdl_buffer_release(mark);
}

int fdl_origin_compare(const void *left, const void *right)
{
    const fdl_origin *a = left, *b = right;
    if (a->sampler != b->sampler)
        return a->sampler - b->sampler;
    if (a->pass != b->pass)
        return a->pass < b->pass ? -1 : 1;
    return (a->slot > b->slot) - (a->slot < b->slot);
}
