/* JSON Lines, in which each line that is not blank is a record. The findings in an index's notes
 * are in the order in which the keys first come, and an object's comes before its fields'. */
#ifndef FDL_FORMATS_JSON_JSONL_H
#define FDL_FORMATS_JSON_JSONL_H

#include <jansson.h>

#include "formats/records/format.h"

/* A format's `scan`, whose context is the encoding. */
fdl_status fdl_jsonl_scan(const void *encoding, const fdl_file *file, fdl_index *index,
                          fdl_error *error);

/* The value that a finding of this name stands for, or NULL. */
const json_t *fdl_jsonl_field(const json_t *row, const char *name);

#endif
