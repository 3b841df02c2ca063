/* Extracts lists and one array from a pickled Python dict, which is all that CIFAR's files need.
 *
 * The parser only steps through the opcodes. It never builds an object or calls anything. */
#ifndef FDL_FORMATS_PICKLE_H
#define FDL_FORMATS_PICKLE_H

#include "formats/records/format.h"

/* Appends an fdl_extent to `items` for each item of the list under `key`. For a string, the extent
 * is its location in the file. For an integer, the offset is the value and the size is -1.
 * `*longest` receives the location of the longest string that is the data of a C-order array, or is
 * empty if there is none. */
fdl_status fdl_pickle_extract(const fdl_file *file, const char *key, fdl_blob *items,
                              fdl_extent *longest, fdl_error *error);

static inline bool fdl_pickle_starts(const char *head, size_t size)
{
    return size > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

#endif
