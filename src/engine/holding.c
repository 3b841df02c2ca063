#include "engine/holding.h"

fdl_held *fdl_held_new(fdl_item *item, fdl_pool *pool)
{
    fdl_held *held = fdl_buffer_new(pool, sizeof *held + fdl_item_size(item->value_count));
    if (held)
        fdl_item_move(fdl_held_item(held), item);
    return held;
}

void fdl_held_free(fdl_held *held)
{
    if (held)
        fdl_item_clear(fdl_held_item(held));
    fdl_buffer_release(held);
}

static void write_entry(fdl_holding *holding, fdl_held *held, int64_t tag)
{
    held->entry = holding->entry_count++;
    fdl_journal_entry *entry = &holding->journal[held->entry];
    entry->origin = fdl_held_item(held)->origin;
    entry->tag = tag;
    atomic_init(&entry->left, INT64_MAX);
}

/* A new journal starts with what is held, so the cost of copying is constant for each sample. */
static bool turn_page(fdl_holding *holding, fdl_pool *pool)
{
    const int64_t capacity = 2 * holding->count + 256;
    fdl_journal_entry *old = holding->journal;
    fdl_journal_entry *journal = fdl_buffer_new(pool, (size_t)capacity * sizeof *journal);
    if (!journal)
        return false;
    holding->journal = journal;
    holding->capacity = capacity;
    holding->entry_count = 0;
    for (fdl_held *held = holding->oldest; held; held = held->newer)
        write_entry(holding, held, old[held->entry].tag);
    fdl_buffer_release(old);
    return true;
}

bool fdl_holding_add(fdl_holding *holding, fdl_held *held, int64_t tag, fdl_pool *pool)
{
    if (holding->entry_count == holding->capacity && !turn_page(holding, pool)) {
        fdl_held_free(held);
        return false;
    }
    write_entry(holding, held, tag);
    held->older = holding->newest;
    held->newer = NULL;
    *(held->older ? &held->older->newer : &holding->oldest) = held;
    holding->newest = held;
    holding->count++;
    return true;
}

void fdl_holding_remove(fdl_holding *holding, fdl_held *held)
{
    holding->journal[held->entry].left = holding->clock + 1;
    *(held->older ? &held->older->newer : &holding->oldest) = held->newer;
    *(held->newer ? &held->newer->older : &holding->newest) = held->older;
    holding->count--;
    fdl_held_free(held);
}

void fdl_holding_mark(fdl_holding *holding, fdl_mark *mark)
{
    mark->journal = fdl_buffer_retain(holding->journal);
    mark->entry_count = holding->entry_count;
    mark->clock = ++holding->clock;
}

void fdl_holding_free(fdl_holding *holding)
{
    for (fdl_held *held = holding->oldest, *newer = NULL; held; held = newer) {
        newer = held->newer;
        fdl_held_free(held);
    }
    fdl_buffer_release(holding->journal);
}
