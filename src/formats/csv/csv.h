/* CSV, TSV and similar formats, in which each row is a record.
 *
 * The column statistics in an index's metadata are in the order of the cells. Empty rows, and rows
 * that repeat the header, are not records.
 *
 * A file's rows are *regular* if they can be split without any check. They are valid and UTF-8,
 * only an LF or a CRLF lies between two of them, and they have no blank to drop and no spare cell.
 * Either no cell is in quotes, or no cell has a quote in its text. The index says whether that is
 * so. */
#ifndef FDL_FORMATS_CSV_CSV_H
#define FDL_FORMATS_CSV_CSV_H

#include "core/base.h"
#include "formats/csv/options.h"
#include "formats/records/format.h"

/* A column that the header does not name gets this prefix and its position, counted from 1. */
#define FDL_UNNAMED "column_"

/* Rows are split a *tile* at a time, and their cells are then read column by column, since the
 * cells of a column are alike. A tile of this many rows stays in the CPU's cache. */
static inline int64_t fdl_csv_tile_rows(int64_t width)
{
    return width <= 32    ? FDL_MAX_CELL_ROWS
           : width <= 512 ? FDL_MAX_CELL_ROWS / 2
                          : FDL_MAX_CELL_ROWS / 4;
}

/* The format's `scan` function. Its context is an fdl_csv_options. */
fdl_status fdl_csv_scan(const void *options, const fdl_file *file, fdl_index *index,
                        fdl_error *error);

#endif
