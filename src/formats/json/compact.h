/* Writes a JSON value again as compact JSON, for a column of text. The result has no whitespace,
 * only the escapes that are needed, and 17 digits for each number that is not an integer. */
#ifndef FDL_FORMATS_JSON_COMPACT_H
#define FDL_FORMATS_JSON_COMPACT_H

#include "formats/json/row.h"

/* The room that fdl_json_write_compact() needs. */
size_t fdl_json_compact_room(const fdl_json_value *value);

/* Returns the end of the output. */
char *fdl_json_write_compact(const fdl_json_kernels *kernels, const fdl_json_value *value,
                             char *to);

#endif
