/* Parses one row of JSON with Jansson, and converts its values to tensors.
 *
 * Python writes NaN, Infinity and integers of any size, which Jansson refuses. Such tokens are
 * rewritten as strings with a special prefix, called marked strings. The functions here treat
 * marked strings as numbers. */
#ifndef FDL_FORMATS_JSON_VALUE_H
#define FDL_FORMATS_JSON_VALUE_H

#include <jansson.h>

#include "core/arena.h"
#include "formats/text/cell.h"

/* `text` must be one JSON object in UTF-8. The caller releases `*row`, which is NULL on failure. */
fdl_status fdl_json_row_parse(fdl_string text, fdl_arena *scratch, json_t **row, fdl_error *error);

/* Classifies a value that is neither a list nor an object. `*text` is empty unless the value is a
 * string. */
fdl_cell_kind fdl_json_cell(const json_t *value, fdl_string *text);

/* Sets `shape` to the length of a list, of its first element, and so on. Returns the number of
 * dimensions, or -1 if there are more than FDL_MAX_DIMS. */
int fdl_json_measure(const json_t *value, int64_t shape[FDL_MAX_DIMS]);

/* Converts `value`, which may be NULL, to a tensor that is allocated in `scratch`. In a text
 * column, a value that is not a string is stored as its JSON text. In a column of lists, a missing
 * value becomes an empty list, and a scalar becomes a list of one. */
fdl_status fdl_json_store(const json_t *value, const fdl_column *column, fdl_arena *scratch,
                          fdl_tensor *tensor, fdl_error *error);

#endif
