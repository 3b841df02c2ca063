/* Reading a stored column for all positions that a shard operator chooses from. */
#ifndef FDL_SHARD_OPERATORS_PEEK_H
#define FDL_SHARD_OPERATORS_PEEK_H

#include "core/operator.h"
#include "shard/operators/sort.h"

/* Refuses an input that differs between ranks or passes. `what` is for the message. */
fdl_status fdl_peek_check(const fdl_operator *op, const char *what, fdl_error *error);

/* Sets the tickets of the run's resolver to those of a position. */
fdl_status fdl_peek_tickets(const fdl_operator *op, int64_t position, fdl_error *error);

/* Gives the key of a value. An integer is its own key, and a uint64's key has the same bits. A
 * string's key is a hash that is the same in every release. */
fdl_status fdl_peek_key(fdl_operator *op, int64_t position, int column, int64_t *key,
                        fdl_error *error);

/* The key that a string has. */
int64_t fdl_text_key(const char *text, size_t size);

fdl_status fdl_peek_number(fdl_operator *op, int64_t position, int column, double *number,
                           fdl_error *error);

/* An entry with this key, or NULL. */
const fdl_keyed *fdl_keyed_find(const fdl_keyed *sorted, int64_t count, int64_t key);

/* Gives the input's positions, sorted by the column's keys and then by position. The caller frees
 * `*sorted`, also on failure. */
fdl_status fdl_peek_sorted(fdl_operator *op, int column, fdl_keyed **sorted, fdl_error *error);

/* The end of the run of equal keys that starts at `first`. */
static inline int64_t fdl_keyed_end(const fdl_keyed *sorted, int64_t count, int64_t first)
{
    int64_t end = first;
    while (end < count && sorted[end].key == sorted[first].key)
        end++;
    return end;
}

#endif
