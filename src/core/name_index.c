#include "core/name_index.h"

#include <string.h>
#include <xxhash.h>

struct fdl_name_slot {
    const char *name; /* NULL if the slot is free */
    int64_t number;
};

/* At least half of the slots stay free, so a search is short and always ends. */
static size_t count_slots(int64_t capacity)
{
    size_t count = 2;
    while (count < 2 * (size_t)capacity)
        count *= 2;
    return count;
}

size_t fdl_name_index_size(int64_t capacity)
{
    return count_slots(capacity) * sizeof(struct fdl_name_slot);
}

fdl_name_index fdl_name_index_in_memory(void *memory, int64_t capacity)
{
    fdl_name_index index = {memory, count_slots(capacity)};
    fdl_name_index_clear(&index);
    return index;
}

bool fdl_name_index_init(fdl_name_index *index, int64_t capacity, fdl_arena *arena)
{
    void *memory = fdl_arena_alloc(arena, fdl_name_index_size(capacity));
    if (memory)
        *index = fdl_name_index_in_memory(memory, capacity);
    return memory != NULL;
}

void fdl_name_index_clear(fdl_name_index *index)
{
    if (index->slots)
        memset(index->slots, 0, index->slot_count * sizeof *index->slots);
}

/* The slot that holds the name, or the free slot where the name belongs. */
static struct fdl_name_slot *find_slot(const fdl_name_index *index, const char *name)
{
    for (size_t at = XXH3_64bits(name, strlen(name));; at++) {
        struct fdl_name_slot *slot = &index->slots[at & (index->slot_count - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0)
            return slot;
    }
}

bool fdl_name_index_add(fdl_name_index *index, const char *name, int64_t number)
{
    struct fdl_name_slot *slot = find_slot(index, name);
    if (slot->name)
        return false;
    *slot = (struct fdl_name_slot){name, number};
    return true;
}

int64_t fdl_name_index_find(const fdl_name_index *index, const char *name)
{
    const struct fdl_name_slot *slot = index->slots ? find_slot(index, name) : NULL;
    return slot && slot->name ? slot->number : -1;
}
