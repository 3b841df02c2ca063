/* The rows that wait for more samples, oldest first. Finding the first row with enough free
 * space takes logarithmic time. */
#ifndef FDL_OPS_BATCH_OPEN_ROWS_H
#define FDL_OPS_BATCH_OPEN_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#include "core/arena.h"

typedef struct fdl_open_row {
    void **items;
    int64_t count, capacity; /* a row without items is unused, and keeps its memory */
} fdl_open_row;

typedef struct fdl_open_rows {
    int64_t length; /* of a row, in tokens */
    int64_t count, max_count;
    int64_t oldest, end; /* the slots that the open rows lie in, with unused rows between them */
    int64_t slots;       /* a power of two */
    fdl_open_row *rows;  /* by slot */
    /* A binary tree: [slots + slot] is that row's free space, and [i] is the greater of [2i] and
     * [2i + 1]. */
    int64_t *free_spaces;
} fdl_open_rows;

/* Returns false when out of memory. A zeroed struct may be freed, and so may one that
 * failed here. */
bool fdl_open_rows_init(fdl_open_rows *self, int64_t length, int64_t max_count, fdl_arena *arena);
void fdl_open_rows_free(const fdl_open_rows *self);

/* Puts an item of 1 to `length` tokens in the oldest row where it fits, or else in a new row.
 * Returns the slot of that row, which is valid until the next call. Returns -1 if memory or rows
 * have run out. */
int64_t fdl_open_rows_add(fdl_open_rows *self, void *item, int64_t tokens);

/* The row's items stay valid until the next item is added. */
fdl_open_row fdl_open_rows_close(fdl_open_rows *self, int64_t slot);

static inline int64_t fdl_open_rows_free_space(const fdl_open_rows *self, int64_t slot)
{
    return self->free_spaces[self->slots + slot];
}

#endif
