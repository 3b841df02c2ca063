/* Picking lists and one array out of a Python pickle of a dict, which is all that CIFAR's files
 * are.
 *
 * It only steps over the opcodes, and never builds or calls anything. */
#ifndef FDL_FORMATS_PICKLE_H
#define FDL_FORMATS_PICKLE_H

#include "formats/records/format.h"

/* Appends to `items` an fdl_extent for each item of the list under `key`: a string's place, or a
 * whole number as an offset with the size -1. `longest` gets the place of the longest string, if it
 * is an array's data in C's order, and is else empty. */
fdl_status fdl_pickle_pick(const fdl_file *file, const char *key, fdl_blob *items,
                           fdl_extent *longest, fdl_error *error);

static inline bool fdl_pickle_starts(const char *head, size_t size)
{
    return size > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

#endif
