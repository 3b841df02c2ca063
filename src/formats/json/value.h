/* Converts the values of a parsed row to tensors. */
#ifndef FDL_FORMATS_JSON_VALUE_H
#define FDL_FORMATS_JSON_VALUE_H

#include "formats/json/row.h"
#include "formats/text/cell.h"

/* Sets `shape` to the length of a list, of its first element, and so on. Returns the number of
 * dimensions, or -1 if there are more than FDL_MAX_DIMS. */
int fdl_json_measure(const fdl_json_value *value, int64_t shape[FDL_MAX_DIMS]);

/* Returns a string's characters, or any other value as compact JSON. The result is padded, and lies
 * in the row or in the parser's `scratch`. Its data is NULL when out of memory. */
fdl_string fdl_json_to_text(const fdl_json_parser *parser, const fdl_json_value *value);

/* The next two functions convert a value, which is NULL if it is missing, for a column. In a column
 * of text, a value that is not a string becomes its JSON text. In a column of lists, a missing
 * value becomes an empty list, and a scalar becomes a list of one. */

/* Sets the column's `ndim` lengths, and the number of elements. They are valid even on failure. */
fdl_status fdl_json_shape(const fdl_json_value *value, const fdl_column *column, int64_t *shape,
                          size_t *count, fdl_error *error);

/* Writes the elements of a value of that shape. Strings are as fdl_json_to_text() gives them. */
fdl_status fdl_json_store(const fdl_json_parser *parser, const fdl_json_value *value,
                          const fdl_column *column, const int64_t *shape, void *to,
                          fdl_error *error);

#endif
