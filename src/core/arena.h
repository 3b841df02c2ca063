/* Memory that is handed out piece by piece and taken back all at once.
 *
 * A worker resets its arena after each sample, so the next one finds the same memory still in the
 * cache and calls no allocator. A zeroed arena is empty. One thread uses it at a time. */
#ifndef FDL_CORE_ARENA_H
#define FDL_CORE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* `resize` is called before the arena's capacity grows, and after it has shrunk. It may wait, or
 * refuse the growth. `needed` is false for a block that is only taken in advance. */
typedef struct fdl_arena_budget {
    bool (*resize)(void *context, size_t from, size_t to, bool needed);
    void *context;
} fdl_arena_budget;

typedef struct fdl_arena {
    struct fdl_arena_block *block; /* the newest, which links to the older ones */
    size_t used;                   /* of the newest block */
    size_t total;                  /* handed out since the last reset */
    size_t capacity;               /* of all blocks */
    fdl_arena_budget budget;       /* zeroed for none */
} fdl_arena;

/* Uninitialised, aligned to FDL_ALIGNMENT, and NULL when out of memory. */
void *fdl_arena_alloc(fdl_arena *arena, size_t size);

void *fdl_arena_zeroed(fdl_arena *arena, size_t count, size_t size);

/* `size` bytes from `data`, with a zero byte after them. */
void *fdl_arena_copy(fdl_arena *arena, const void *data, size_t size);

char *fdl_arena_text(fdl_arena *arena, const char *text);

/* Takes everything back, and keeps the memory for reuse. */
void fdl_arena_reset(fdl_arena *arena);

void fdl_arena_free(fdl_arena *arena);

#endif
