/* Converts the values of a parsed row to tensors. */
#ifndef FDL_FORMATS_JSON_VALUE_H
#define FDL_FORMATS_JSON_VALUE_H

#include "formats/json/row.h"
#include "formats/text/cell.h"

/* Sets `shape` to the length of a list, of its first element, and so on. Returns the number of
 * dimensions, or -1 if there are more than FDL_MAX_DIMS. */
int fdl_json_measure(const fdl_json_value *value, int64_t shape[FDL_MAX_DIMS]);

/* Returns a string's characters, or any other value as compact JSON. The result is not
 * zero-terminated, and lies in the row or in `scratch`. Its data is NULL when out of memory. */
fdl_string fdl_json_to_text(const fdl_json_value *value, fdl_arena *scratch);

/* Converts `value`, which may be NULL, to a tensor that is allocated in `scratch`. In a text
 * column, a value that is not a string is stored as its JSON text. In a column of lists, a missing
 * value becomes an empty list, and a scalar becomes a list of one. */
fdl_status fdl_json_store(const fdl_json_value *value, const fdl_column *column, fdl_arena *scratch,
                          fdl_tensor *tensor, fdl_error *error);

#endif
