/* A hash table from names to numbers, for finding a column or a class in constant time.
 *
 * It has a fixed capacity, lives in memory that the caller provides, and borrows its names. So it
 * needs no freeing. A zeroed index is empty, and has no room. */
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

/* An empty index in that many bytes. */
fdl_name_index fdl_name_index_at(void *memory, int64_t capacity);

/* An empty index in an arena. False when out of memory. */
bool fdl_name_index_init(fdl_name_index *index, int64_t capacity, fdl_arena *arena);

void fdl_name_index_clear(fdl_name_index *index);

/* Adds a name. If the name is there already, it keeps its first number, and the result is false. */
bool fdl_name_index_add(fdl_name_index *index, const char *name, int64_t number);

/* The name's number, or -1. */
int64_t fdl_name_index_find(const fdl_name_index *index, const char *name);

#endif
