/* JSON Lines, in which each non-blank line is a record.
 *
 * The column statistics in an index's metadata are in the order in which the keys first appear. An
 * object's entry comes before the entries of its fields. */
#ifndef FDL_FORMATS_JSON_JSONL_H
#define FDL_FORMATS_JSON_JSONL_H

#include <jansson.h>

#include "formats/records/format.h"

/* The format's `scan` function. Its context is the name of the encoding. */
fdl_status fdl_jsonl_scan(const void *encoding, const fdl_file *file, fdl_index *index,
                          fdl_error *error);

/* Returns the row's value for a column name from the statistics, which may be nested, or NULL. */
const json_t *fdl_jsonl_field(const json_t *row, const char *name);

#endif
