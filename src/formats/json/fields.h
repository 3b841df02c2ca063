/* Adds the fields of parsed rows to a table's statistics.
 *
 * The columns are in the order in which the keys first appear. An object's column comes before the
 * columns of its fields. */
#ifndef FDL_FORMATS_JSON_FIELDS_H
#define FDL_FORMATS_JSON_FIELDS_H

#include "formats/json/row.h"
#include "formats/text/table_stats.h"

/* Zero it, and set the first three members. */
typedef struct fdl_json_fields {
    fdl_table_stats *stats;
    fdl_arena *scratch;
    fdl_error *error;
    int64_t line;
    fdl_blob name;    /* of the field that is being looked up */
    fdl_blob guesses; /* which keys followed each other in earlier rows */
} fdl_json_fields;

fdl_status fdl_json_fields_add_row(fdl_json_fields *fields, const fdl_json_value *row,
                                   int64_t line);

void fdl_json_fields_free(fdl_json_fields *fields);

/* Returns the row's value for a column name from the statistics, which may be nested, or NULL. */
const fdl_json_value *fdl_json_field(const fdl_json_value *row, const char *name);

#endif
