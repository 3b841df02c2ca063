/* Turns rows of CSV into the columns of the source `csv`. */
#ifndef FDL_OPS_SOURCES_TABLES_CSV_ROWS_H
#define FDL_OPS_SOURCES_TABLES_CSV_ROWS_H

#include "formats/csv/options.h"
#include "ops/sources/tables/columns.h"

typedef struct fdl_csv_file_layout {
    fdl_dialect dialect;
    int64_t width;
    const int *cell_positions; /* for each column, the position of its cell in a row */
} fdl_csv_file_layout;

typedef struct fdl_csv_source {
    fdl_table_source table;
    fdl_csv_options options;
    /* For each file that has records. NULL until the columns are declared. */
    const fdl_csv_file_layout **layouts;
} fdl_csv_source;

/* Leaves `cell_positions` NULL. */
fdl_csv_file_layout fdl_csv_file_layout_of(const fdl_csv_source *source,
                                           const fdl_record_file *file);

/* The source's fdl_rows_parser. */
fdl_status fdl_csv_source_parse(const void *source, fdl_rows *rows, fdl_error *error);

#endif
