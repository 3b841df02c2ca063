/* Splits CSV into rows, and rows into cells, with libcsv.
 *
 * A quote inside an unquoted cell is part of the cell. Spaces around an unquoted cell are not. A
 * row with wrong quotes ends at the end of its first line, so that it does not swallow other
 * rows. */
#ifndef FDL_FORMATS_CSV_ROW_H
#define FDL_FORMATS_CSV_ROW_H

#include "formats/text/lines.h"

typedef struct fdl_dialect {
    char delimiter;
    bool quotes;
} fdl_dialect;

typedef struct fdl_csv_row {
    fdl_string *cells; /* at most FDL_MAX_TABLE_COLUMNS are stored */
    int64_t count;
    int64_t used;   /* the number of cells up to the last non-empty one */
    int64_t filled; /* the number of non-empty cells */
    bool open;      /* the row ends inside quotes */

    /* Set by fdl_csv_next(). */
    fdl_line line; /* all of the row's lines, as stored; only the text's size stays valid */
    bool several_lines, misquoted, undecoded;
} fdl_csv_row;

/* `text` is one row in UTF-8. The cells are allocated in `scratch`. */
fdl_status fdl_csv_split(fdl_dialect dialect, fdl_string text, fdl_arena *scratch, fdl_csv_row *row,
                         fdl_error *error);

/* Fails unless the row has at least `width` cells, and any further cells are empty. */
fdl_status fdl_csv_check_width(const fdl_csv_row *row, int64_t width, fdl_error *error);

typedef struct fdl_csv_reader {
    fdl_lines *lines;
    fdl_dialect dialect;
    int64_t last_line;      /* a row that continues past this line is misquoted; 0 for no limit */
    int64_t unclosed_until; /* the line where the last failed search for a closing quote ended */
} fdl_csv_reader;

/* Reads the next row that is not a blank line, or returns FDL_END. A bad row is flagged in `*row`,
 * and is not an error. */
fdl_status fdl_csv_next(fdl_csv_reader *reader, fdl_arena *scratch, fdl_csv_row *row,
                        fdl_error *error);

#endif
