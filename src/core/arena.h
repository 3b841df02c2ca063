/* An arena is an allocator whose allocations are all freed at once.
 *
 * A worker resets its arena after each sample. The next sample then reuses the same memory, which
 * is still in the CPU's cache, and makes no call to the system's allocator. A zeroed arena is
 * empty. Only one thread may use an arena at a time. */
#ifndef FDL_CORE_ARENA_H
#define FDL_CORE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* Lets the arena's owner limit its memory. `resize` is called before the capacity grows, and after
 * it has shrunk. It may block, or return false to refuse the growth. `needed` is false if no
 * allocation is waiting for the memory, because the arena is only reserving it in advance. */
typedef struct fdl_arena_budget {
    bool (*resize)(void *context, size_t from, size_t to, bool needed);
    void *context;
} fdl_arena_budget;

typedef struct fdl_arena {
    struct fdl_arena_block *block; /* the newest block, which links to the older ones */
    size_t used;                   /* bytes used in the newest block */
    size_t total;                  /* bytes allocated since the last reset */
    size_t capacity;               /* bytes in all blocks */
    fdl_arena_budget budget;       /* zeroed if there is no limit */
} fdl_arena;

/* Returns uninitialised memory that is aligned to FDL_ALIGNMENT, or NULL when out of memory. */
void *fdl_arena_alloc(fdl_arena *arena, size_t size);

void *fdl_arena_zeroed(fdl_arena *arena, size_t count, size_t size);

/* Copies `size` bytes from `data`, and adds a zero byte after them. */
void *fdl_arena_copy(fdl_arena *arena, const void *data, size_t size);

/* Copies a string, like strdup(). */
char *fdl_arena_text(fdl_arena *arena, const char *text);

/* Frees all allocations, but keeps the memory for reuse. */
void fdl_arena_reset(fdl_arena *arena);

void fdl_arena_free(fdl_arena *arena);

#endif
