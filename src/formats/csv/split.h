/* Splits one row of CSV into cells.
 *
 * A quote inside an unquoted cell is part of the cell. Spaces and tabs around a cell are not. */
#ifndef FDL_FORMATS_CSV_SPLIT_H
#define FDL_FORMATS_CSV_SPLIT_H

#include <feedline/status.h>

#include "formats/text/bytes.h"

typedef struct fdl_dialect {
    char delimiter;
    bool quotes;
} fdl_dialect;

typedef struct fdl_csv_cells {
    /* The caller sets these two. Cells beyond the capacity are only counted. */
    fdl_string *at;
    int64_t capacity;

    int64_t count;
    int64_t used; /* the number of cells up to the last non-empty one */
    int64_t filled_unstored;
} fdl_csv_cells;

typedef enum fdl_row_end {
    FDL_ROW_COMPLETE,
    FDL_ROW_IN_QUOTES,
    FDL_ROW_TEXT_AFTER_QUOTE,
    FDL_ROW_OUT_OF_MEMORY,
} fdl_row_end;

/* `text` is padded, and so are the cells. They point into it, or into `scratch` if they have an
 * escaped quote. If the row is not complete, the result has the cells before the wrong one. */
fdl_row_end fdl_csv_split(fdl_dialect dialect, fdl_string text, fdl_arena *scratch,
                          fdl_csv_cells *cells);

/* How a padded line ends that starts inside quotes. */
fdl_row_end fdl_csv_continue_quoted(fdl_dialect dialect, fdl_string line);

/* A row must have at least `width` cells, and any further cells must be empty. */
static inline bool fdl_csv_has_width(const fdl_csv_cells *cells, int64_t width)
{
    return cells->count >= width && cells->used <= width;
}

/* Says why a row is not complete, or does not have that width. */
fdl_status fdl_csv_fail_row(fdl_row_end end, const fdl_csv_cells *cells, int64_t width,
                            fdl_error *error);

#endif
