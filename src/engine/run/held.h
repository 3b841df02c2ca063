/* An item that an operator holds, packed into little more than its own bytes, since a shuffle
 * buffer may hold millions. Small values are copied into it, and large ones stay in
 * their buffers. */
#ifndef FDL_ENGINE_RUN_HELD_H
#define FDL_ENGINE_RUN_HELD_H

#include "engine/run/item.h"

typedef struct fdl_held {
    uint64_t entry : 40;        /* its index in the held set's log */
    uint64_t buffer_count : 23; /* the buffers that it has a reference to */
    uint64_t has_faults : 1;
    void *pointers[]; /* those buffers, then any faults; the packed bytes follow */
} fdl_held;

/* Takes over all that an item owns. When out of memory, it returns NULL and leaves the
 * item alone. */
fdl_held *fdl_held_new(fdl_item *item, const fdl_schema *schema);

/* Fills an item whose `value_count` is set. The item only borrows the values, and gets
 * no faults. */
void fdl_held_view(const fdl_held *held, fdl_item *item);

/* The same, but the item takes over the faults. */
void fdl_held_unpack(fdl_held *held, fdl_item *item);

/* Accepts NULL. */
void fdl_held_free(fdl_held *held);

#endif
