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
    const fdl_json_parser *parser;
    fdl_error *error;
    int64_t line;
    fdl_blob name;    /* of the field that is being looked up */
    fdl_blob guesses; /* which keys followed each other in earlier rows */
} fdl_json_fields;

fdl_status fdl_json_fields_add_row(fdl_json_fields *fields, const fdl_json_value *row,
                                   int64_t line);

void fdl_json_fields_free(fdl_json_fields *fields);

/* Whether appending the statistics of later rows to `total` gives what adding the rows would. It
 * may not, because an object's fields are no longer counted once the object is irregular. */
bool fdl_json_fields_can_merge(const fdl_table_stats *total, const fdl_table_stats *later);

/* Sets `values[i]` to the value in `rows[i]` of a column from the statistics, which may be nested.
 * A value is NULL if it is missing, or if its row is NULL. */
void fdl_json_fields_find(const fdl_json_value *const *rows, int64_t count, const char *name,
                          const fdl_json_value **values);

#endif
