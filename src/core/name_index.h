/* A hash table from names to numbers, for finding a column or a class in constant time.
 *
 * The index has a fixed capacity, uses memory that the caller provides, and does not copy the
 * names. So it needs no freeing. A zeroed index is empty, and has a capacity of 0. */
#ifndef FDL_CORE_NAME_INDEX_H
#define FDL_CORE_NAME_INDEX_H

#include <stdbool.h>
#include <stdint.h>

#include "core/arena.h"

typedef struct fdl_name_index {
    struct fdl_name_slot *slots;
    size_t slot_count; /* a power of two */
} fdl_name_index;

/* The bytes that an index of up to `capacity` names needs. */
size_t fdl_name_index_size(int64_t capacity);

/* Makes an empty index in `memory`, which must have fdl_name_index_size(capacity) bytes. */
fdl_name_index fdl_name_index_in_memory(void *memory, int64_t capacity);

/* Makes an empty index in an arena. Returns false when out of memory. */
bool fdl_name_index_init(fdl_name_index *index, int64_t capacity, fdl_arena *arena);

void fdl_name_index_clear(fdl_name_index *index);

/* Adds a name. If the name is already present, it keeps its first number and this returns false. */
bool fdl_name_index_add(fdl_name_index *index, const char *name, int64_t number);

/* The name's number, or -1. */
int64_t fdl_name_index_find(const fdl_name_index *index, const char *name);

#endif
