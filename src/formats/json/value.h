/* One row of JSON, through Jansson, and its values as tensors.
 *
 * Python writes NaN, Infinity and integers of any size, all of which Jansson refuses. They are
 * parsed as marked strings, which the functions here take for the numbers that they are. */
#ifndef FDL_FORMATS_JSON_VALUE_H
#define FDL_FORMATS_JSON_VALUE_H

#include <jansson.h>

#include "core/arena.h"
#include "formats/text/cell.h"

/* The text is UTF-8, and must be one object. The caller drops `*row`, which is NULL on failure. */
fdl_status fdl_json_row_parse(fdl_string text, fdl_arena *scratch, json_t **row, fdl_error *error);

/* For a value that is neither a list nor an object. `text` is empty unless it is a string. */
fdl_cell_kind fdl_json_cell(const json_t *value, fdl_string *text);

/* The lengths of a list, of its first element and so on. -1 if they are more than a tensor has. */
int fdl_json_measure(const json_t *value, int64_t shape[FDL_MAX_DIMS]);

/* Gives a tensor the value, which may be NULL, in memory from `scratch`. A text that is no string
 * in JSON is given as JSON. Where the column has lists, a missing one is empty, and a lone cell is
 * a list of one. */
fdl_status fdl_json_store(const json_t *value, const fdl_column *column, fdl_arena *scratch,
                          fdl_tensor *tensor, fdl_error *error);

#endif
