/* Dividing CSV into rows, and rows into cells, through libcsv.
 *
 * A quote within an unquoted cell is part of it, and the spaces around such a cell are not. A row
 * whose quotes are wrong ends with its first line, so that it takes no other rows with it. */
#ifndef FDL_FORMATS_CSV_ROW_H
#define FDL_FORMATS_CSV_ROW_H

#include "formats/text/lines.h"

typedef struct fdl_dialect {
    char delimiter;
    bool quotes;
} fdl_dialect;

typedef struct fdl_csv_row {
    fdl_string *cells; /* no more than FDL_MAX_TABLE_COLUMNS are kept */
    int64_t count;
    int64_t used;   /* up to the last that is not empty */
    int64_t filled; /* those that are not empty */
    bool open;      /* it ends within quotes */

    /* Set by fdl_csv_next(). */
    fdl_line line; /* as stored, with all its lines; only the size of the text lasts */
    bool several_lines, misquoted, undecoded;
} fdl_csv_row;

/* The text is one row of UTF-8. The cells lie in `scratch`. */
fdl_status fdl_csv_split(fdl_dialect dialect, fdl_string text, fdl_arena *scratch, fdl_csv_row *row,
                         fdl_error *error);

/* Fails unless it has this many cells, and any more are empty. */
fdl_status fdl_csv_check_width(const fdl_csv_row *row, int64_t width, fdl_error *error);

typedef struct fdl_csv_reader {
    fdl_lines *lines;
    fdl_dialect dialect;
    int64_t last_line;    /* a row that goes on beyond this is misquoted; 0 for no limit */
    int64_t misled_until; /* the line that ended the last search for a closing quote in vain */
} fdl_csv_reader;

/* The next row that is not a blank line, or FDL_END. A bad row is no failure. */
fdl_status fdl_csv_next(fdl_csv_reader *reader, fdl_arena *scratch, fdl_csv_row *row,
                        fdl_error *error);

#endif
