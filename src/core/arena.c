#include "core/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <string.h>

#include "core/base.h"
#include "core/pages.h"

enum {
    MIN_BLOCK = 16 << 10,
    /* A reset frees larger blocks. Otherwise one huge sample would leave a worker holding that much
     * memory for the rest of the run. */
    MAX_RETAINED_BLOCK = 128 << 20,
};

struct fdl_arena_block {
    struct fdl_arena_block *older;
    size_t capacity;
    _Alignas(FDL_ALIGNMENT) unsigned char bytes[];
};

static bool resize(fdl_arena *arena, size_t capacity, bool needed)
{
    const fdl_arena_budget *budget = &arena->budget;
    if (budget->resize && capacity != arena->capacity &&
        !budget->resize(budget->context, arena->capacity, capacity, needed))
        return false;
    arena->capacity = capacity;
    return true;
}

static struct fdl_arena_block *add_block(fdl_arena *arena, size_t capacity, bool needed)
{
    capacity = FDL_ROUND_UP(capacity, MIN_BLOCK);
    if (!resize(arena, arena->capacity + capacity, needed))
        return NULL;
    struct fdl_arena_block *block = fdl_pages_alloc(sizeof *block + capacity);
    if (!block) {
        resize(arena, arena->capacity - capacity, false);
        return NULL;
    }
    block->older = arena->block;
    block->capacity = capacity;
    ASAN_POISON_MEMORY_REGION(block->bytes, capacity);
    arena->block = block;
    arena->used = 0;
    return block;
}

static inline void *take(fdl_arena *arena, size_t size, size_t padded)
{
    void *memory = arena->block->bytes + arena->used;
    arena->used += padded;
    arena->total += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

/* This is out of line, so that fdl_arena_alloc() needs no stack frame. */
__attribute__((noinline)) static void *take_from_new_block(fdl_arena *arena, size_t size,
                                                           size_t padded)
{
    const bool added = add_block(arena, FDL_MAX(padded, arena->total / 2), true);
    return added ? take(arena, size, padded) : NULL;
}

void *fdl_arena_alloc(fdl_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    const size_t padded = FDL_ROUND_UP(FDL_MAX(size, 1), FDL_ALIGNMENT);
    if (!arena->block || padded > arena->block->capacity - arena->used)
        return take_from_new_block(arena, size, padded);
    return take(arena, size, padded);
}

void *fdl_arena_zeroed(fdl_arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    void *memory =
        __builtin_mul_overflow(count, size, &total) ? NULL : fdl_arena_alloc(arena, total);
    return memory ? memset(memory, 0, total) : NULL;
}

void *fdl_arena_copy(fdl_arena *arena, const void *data, size_t size)
{
    char *copy = fdl_arena_alloc(arena, size + 1);
    if (!copy)
        return NULL;
    if (size > 0)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *fdl_arena_text(fdl_arena *arena, const char *text)
{
    return fdl_arena_copy(arena, text, strlen(text));
}

void fdl_arena_reset(fdl_arena *arena)
{
    struct fdl_arena_block *block = arena->block;
    if (!block)
        return;
    if (block->older || block->capacity > MAX_RETAINED_BLOCK) {
        /* Replace the blocks with a single one that has 25% spare capacity. If that allocation
         * fails, the next fdl_arena_alloc() tries again. */
        const size_t wanted = arena->total + arena->total / 4;
        fdl_arena_free(arena);
        if (wanted <= MAX_RETAINED_BLOCK)
            add_block(arena, wanted, false);
        return;
    }
    ASAN_POISON_MEMORY_REGION(block->bytes, arena->used);
    arena->used = arena->total = 0;
}

void fdl_arena_free(fdl_arena *arena)
{
    while (arena->block) {
        struct fdl_arena_block *older = arena->block->older;
        fdl_pages_free(arena->block, sizeof *arena->block + arena->block->capacity);
        arena->block = older;
    }
    arena->used = arena->total = 0;
    resize(arena, 0, false);
}
