#include "engine/progress.h"

#include <string.h>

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
    if (a->region != b->region)
        return a->region - b->region;
    if (a->pass != b->pass)
        return a->pass < b->pass ? -1 : 1;
    return (a->slot > b->slot) - (a->slot < b->slot);
}
