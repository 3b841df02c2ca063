#include "ops/batch/open_rows.h"

#include <stdlib.h>

#include "core/base.h"

bool fdl_open_rows_init(fdl_open_rows *self, int64_t length, int64_t max_count, fdl_arena *arena)
{
    *self = (fdl_open_rows){.length = length, .max_count = max_count, .slots = 2};
    while (self->slots < max_count + max_count / 2) /* so that compacting is rare */
        self->slots *= 2;
    self->rows = fdl_arena_zeroed(arena, (size_t)self->slots, sizeof *self->rows);
    self->free_spaces = fdl_arena_zeroed(arena, 2 * (size_t)self->slots, sizeof *self->free_spaces);
    return self->rows && self->free_spaces;
}

void fdl_open_rows_free(const fdl_open_rows *self)
{
    for (int64_t slot = 0; self->rows && slot < self->slots; slot++)
        free(self->rows[slot].items);
}

static void set_free_space(const fdl_open_rows *self, int64_t slot, int64_t free_space)
{
    int64_t node = self->slots + slot;
    self->free_spaces[node] = free_space;
    for (node /= 2; node > 0; node /= 2)
        self->free_spaces[node] =
            FDL_MAX(self->free_spaces[2 * node], self->free_spaces[2 * node + 1]);
}

/* Some row must have enough free space. */
static int64_t first_fit(const fdl_open_rows *self, int64_t tokens)
{
    int64_t node = 1;
    while (node < self->slots)
        node = 2 * node + (self->free_spaces[2 * node] < tokens);
    return node - self->slots;
}

/* Moves the open rows to the first slots. */
static void compact(fdl_open_rows *self)
{
    int64_t to = 0;
    for (int64_t from = self->oldest; from < self->end; from++) {
        const fdl_open_row row = self->rows[from];
        const int64_t free_space = fdl_open_rows_free_space(self, from);
        if (row.count == 0)
            continue;
        self->rows[from] = self->rows[to];
        self->rows[to] = row;
        set_free_space(self, from, 0);
        set_free_space(self, to++, free_space);
    }
    self->oldest = 0;
    self->end = to;
}

static bool append(fdl_open_row *row, void *item)
{
    if (row->count == row->capacity) {
        void **items = reallocarray(row->items, (size_t)(2 * row->count + 16), sizeof *items);
        if (!items)
            return false;
        row->items = items;
        row->capacity = 2 * row->count + 16;
    }
    row->items[row->count++] = item;
    return true;
}

int64_t fdl_open_rows_add(fdl_open_rows *self, void *item, int64_t tokens)
{
    const bool opens = self->free_spaces[1] < tokens;
    if (opens && self->count == self->max_count)
        return -1;
    if (opens && self->end == self->slots)
        compact(self);
    const int64_t slot = opens ? self->end : first_fit(self, tokens);
    if (!append(&self->rows[slot], item))
        return -1;
    set_free_space(self, slot,
                   (opens ? self->length : fdl_open_rows_free_space(self, slot)) - tokens);
    self->end += opens;
    self->count += opens;
    return slot;
}

fdl_open_row fdl_open_rows_close(fdl_open_rows *self, int64_t slot)
{
    const fdl_open_row closed = self->rows[slot];
    self->rows[slot].count = 0;
    self->count--;
    set_free_space(self, slot, 0);
    while (self->oldest < self->end && self->rows[self->oldest].count == 0)
        self->oldest++;
    return closed;
}
