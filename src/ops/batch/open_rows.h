/* The rows that wait for more samples, oldest first. To find the first with enough room takes a
 * time that grows with the logarithm of their number. */
#ifndef FDL_OPS_BATCH_OPEN_ROWS_H
#define FDL_OPS_BATCH_OPEN_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#include "core/arena.h"

typedef struct fdl_open_row {
    void **items;
    int64_t count, capacity; /* a row without items is a spare, which keeps its memory */
} fdl_open_row;

typedef struct fdl_open_rows {
    int64_t length; /* of a row, in tokens */
    int64_t count, most;
    int64_t oldest, end; /* the slots that the open rows lie in, with spares between them */
    int64_t slots;       /* a power of two */
    fdl_open_row *rows;  /* by slot */
    /* A binary tree: [slots + slot] is that row's room, and [i] the greater of [2i] and [2i + 1].
     */
    int64_t *rooms;
} fdl_open_rows;

/* False when out of memory. Either way, and if it is zeroed, it may be freed. */
bool fdl_open_rows_init(fdl_open_rows *self, int64_t length, int64_t most, fdl_arena *arena);
void fdl_open_rows_free(const fdl_open_rows *self);

/* Puts an item of 1 to `length` tokens in the oldest row that has room, or else in a new one. Gives
 * its slot, which holds until the next call; or -1 if memory or rows have run out. */
int64_t fdl_open_rows_add(fdl_open_rows *self, void *item, int64_t tokens);

/* The row's items stay valid until the next is added. */
fdl_open_row fdl_open_rows_close(fdl_open_rows *self, int64_t slot);

static inline int64_t fdl_open_rows_room(const fdl_open_rows *self, int64_t slot)
{
    return self->rooms[self->slots + slot];
}

#endif
