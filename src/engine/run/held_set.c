#include "engine/run/held_set.h"

#include <stdlib.h>

static void write_entry(fdl_held_set *held_set, fdl_held *held, const fdl_origin *origin,
                        int64_t tag)
{
    held->entry = (uint64_t)held_set->entry_count++;
    held_set->members[held->entry] = held;
    fdl_held_entry *entry = &held_set->held_log[held->entry];
    entry->origin = *origin;
    entry->tag = tag;
    atomic_init(&entry->released_at, INT64_MAX);
}

/* A log can be large. So it gets a pool of its own, which frees it with its last reference. */
static fdl_held_entry *new_log(int64_t capacity)
{
    fdl_pool *pool = fdl_pool_new(0);
    void *held_log = pool ? fdl_buffer_new(pool, (size_t)capacity * sizeof(fdl_held_entry)) : NULL;
    fdl_pool_close(pool);
    return held_log;
}

/* Replaces a full log by one that has only the samples still held. The new log has free space in
 * proportion to those, so the cost of copying is constant for each sample. */
static bool renew_log(fdl_held_set *held_set)
{
    const int64_t capacity = held_set->count + held_set->count / 4 + 256;
    if (capacity > held_set->capacity) {
        fdl_held **members = reallocarray(held_set->members, (size_t)capacity, sizeof(fdl_held *));
        if (!members)
            return false;
        held_set->members = members;
    }
    fdl_held_entry *old = held_set->held_log, *held_log = new_log(capacity);
    if (!held_log)
        return false;
    const int64_t old_count = held_set->entry_count;
    held_set->held_log = held_log;
    held_set->capacity = capacity;
    held_set->entry_count = 0;
    for (int64_t i = 0; i < old_count; i++) {
        if (held_set->members[i])
            write_entry(held_set, held_set->members[i], &old[i].origin, old[i].tag);
    }
    fdl_buffer_release(old);
    return true;
}

bool fdl_held_set_add(fdl_held_set *held_set, fdl_held *held, const fdl_origin *origin, int64_t tag)
{
    if (held_set->entry_count == held_set->capacity && !renew_log(held_set)) {
        fdl_held_free(held);
        return false;
    }
    write_entry(held_set, held, origin, tag);
    held_set->count++;
    return true;
}

void fdl_held_set_remove(fdl_held_set *held_set, fdl_held *held)
{
    held_set->held_log[held->entry].released_at = held_set->clock + 1;
    held_set->members[held->entry] = NULL;
    held_set->count--;
    fdl_held_free(held);
}

void fdl_held_set_snapshot(fdl_held_set *held_set, fdl_snapshot *snapshot)
{
    snapshot->held_log = fdl_buffer_retain(held_set->held_log);
    snapshot->entry_count = held_set->entry_count;
    snapshot->clock = ++held_set->clock;
}

void fdl_held_set_free(fdl_held_set *held_set)
{
    for (int64_t i = 0; i < held_set->entry_count; i++)
        fdl_held_free(held_set->members[i]);
    free(held_set->members);
    fdl_buffer_release(held_set->held_log);
}
