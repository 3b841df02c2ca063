#include "engine/run/held_set.h"

#include <stdlib.h>

static void write_entry(fdl_held_set *holding, fdl_held *held, const fdl_origin *origin,
                        int64_t tag)
{
    held->entry = (uint64_t)holding->entry_count++;
    holding->members[held->entry] = held;
    fdl_journal_entry *entry = &holding->journal[held->entry];
    entry->origin = *origin;
    entry->tag = tag;
    atomic_init(&entry->left, INT64_MAX);
}

/* A journal can be large, so its memory is freed with its last reference, and not kept for reuse.
 */
static fdl_journal_entry *new_journal(int64_t capacity)
{
    fdl_pool *pool = fdl_pool_new(0);
    void *journal =
        pool ? fdl_buffer_new(pool, (size_t)capacity * sizeof(fdl_journal_entry)) : NULL;
    fdl_pool_close(pool);
    return journal;
}

/* A new journal starts with what is held, so the cost of copying is constant for each sample. */
static bool renew_journal(fdl_held_set *holding, bool rewinds)
{
    const int64_t capacity = holding->count + holding->count / 4 + 256;
    if (capacity > holding->capacity) {
        fdl_held **members = reallocarray(holding->members, (size_t)capacity, sizeof(fdl_held *));
        if (!members)
            return false;
        holding->members = members;
    }
    if (capacity > holding->capacity && rewinds) {
        void *points =
            reallocarray(holding->rewind_points, (size_t)capacity, sizeof *holding->rewind_points);
        if (!points)
            return false;
        holding->rewind_points = points;
    }
    fdl_journal_entry *old = holding->journal, *journal = new_journal(capacity);
    if (!journal)
        return false;
    const int64_t old_count = holding->entry_count;
    holding->journal = journal;
    holding->capacity = capacity;
    holding->entry_count = holding->oldest = 0;
    for (int64_t i = 0; i < old_count; i++) {
        if (!holding->members[i])
            continue;
        if (rewinds)
            holding->rewind_points[holding->entry_count] = holding->rewind_points[i];
        write_entry(holding, holding->members[i], &old[i].origin, old[i].tag);
    }
    fdl_buffer_release(old);
    return true;
}

bool fdl_held_set_add(fdl_held_set *holding, fdl_held *held, const fdl_origin *origin, int64_t tag,
                      const struct fdl_mark_input *rewind_point)
{
    if (holding->entry_count == holding->capacity &&
        !renew_journal(holding, rewind_point != NULL)) {
        fdl_held_free(held);
        return false;
    }
    if (rewind_point) {
        holding->rewind_points[holding->entry_count] = *rewind_point;
        fdl_progress_retain(rewind_point->after);
    }
    write_entry(holding, held, origin, tag);
    holding->count++;
    return true;
}

struct fdl_mark_input fdl_held_set_rewind_point(fdl_held_set *holding)
{
    while (!holding->members[holding->oldest])
        holding->oldest++;
    return holding->rewind_points[holding->oldest];
}

void fdl_held_set_remove(fdl_held_set *holding, fdl_held *held)
{
    holding->journal[held->entry].left = holding->clock + 1;
    holding->members[held->entry] = NULL;
    holding->count--;
    if (holding->rewind_points)
        fdl_progress_drop(&holding->rewind_points[held->entry].after);
    fdl_held_free(held);
}

void fdl_held_set_mark(fdl_held_set *holding, fdl_mark *mark)
{
    mark->journal = fdl_buffer_retain(holding->journal);
    mark->entry_count = holding->entry_count;
    mark->clock = ++holding->clock;
}

void fdl_held_set_free(fdl_held_set *holding)
{
    for (int64_t i = 0; i < holding->entry_count; i++) {
        if (holding->members[i] && holding->rewind_points)
            fdl_progress_drop(&holding->rewind_points[i].after);
        fdl_held_free(holding->members[i]);
    }
    free(holding->rewind_points);
    free(holding->members);
    fdl_buffer_release(holding->journal);
}
