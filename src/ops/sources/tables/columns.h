/* Chooses a table's columns and their types, from the statistics of its rows and from the
 * parameters `columns` and `types`. */
#ifndef FDL_OPS_SOURCES_TABLES_COLUMNS_H
#define FDL_OPS_SOURCES_TABLES_COLUMNS_H

#include "ops/sources/tables/rows.h"

typedef struct fdl_table_column {
    const char *stored_name; /* the column's name in the table's statistics */
    fdl_column column;
} fdl_table_column;

/* The shared part of a table source's state. It must be the first member, named `table`. */
typedef struct fdl_table_source {
    fdl_row_source rows;
    fdl_list columns, types;
    fdl_table_column *selected; /* the declared columns, by position */
} fdl_table_source;

#define FDL_TABLE_LIST(field)                                                            \
    .name = #field, .type = FDL_PARAM_TEXT, .offset = offsetof(fdl_table_source, field), \
    .max_count = FDL_MAX_TABLE_COLUMNS, .named = true, .names_optional = true

#define FDL_COLUMNS_PARAM    \
    FDL_TABLE_LIST(columns), \
        .help = "The columns to read, as a list or as `{label: Species}`. By default, all."

#define FDL_TYPES_PARAM                                                                         \
    FDL_TABLE_LIST(types), .help = "Types to use instead of those inferred, as `{id: text, x: " \
                                   "float32}`, or one type for all columns."

/* Declares the table's columns. Call this after fdl_row_source_open(). */
fdl_status fdl_table_source_declare(fdl_table_source *table, fdl_operator *op, fdl_error *error);

/* Puts the column's name in front of a message about its value. */
fdl_status fdl_table_column_prefix_error(const fdl_table_column *column, fdl_status status,
                                         fdl_error *error);

#endif
