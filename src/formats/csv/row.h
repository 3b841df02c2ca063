/* Reads a CSV file row by row. A row with wrong quotes ends at the end of its first line, so that
 * it does not swallow other rows. */
#ifndef FDL_FORMATS_CSV_ROW_H
#define FDL_FORMATS_CSV_ROW_H

#include "formats/csv/split.h"
#include "formats/text/lines.h"

typedef struct fdl_csv_row {
    fdl_csv_cells cells;
    fdl_line line; /* all of the row's lines, as stored */
    bool several_lines, misquoted, undecoded;
} fdl_csv_row;

typedef struct fdl_csv_reader {
    fdl_lines *lines;
    fdl_dialect dialect;
    int64_t end;       /* no row is read that starts at or after this offset */
    int64_t last_line; /* a row that continues past this line is misquoted; 0 for no limit */
    /* The offset of the line where the last failed search for a closing quote ended. */
    int64_t unclosed_until;
} fdl_csv_reader;

/* Reads the next row that is not a blank line, or returns FDL_END. A bad row is flagged in `*row`,
 * and is not an error. `cells` has room for FDL_MAX_TABLE_COLUMNS. They are valid as long as both
 * the line and `scratch` are. */
fdl_status fdl_csv_next(fdl_csv_reader *reader, fdl_string *cells, fdl_arena *scratch,
                        fdl_csv_row *row, fdl_error *error);

/* Copies the row's cells into `arena`, each with a zero byte after it. */
fdl_status fdl_csv_keep_cells(fdl_csv_row *row, fdl_arena *arena, fdl_error *error);

/* The number of non-empty cells. */
int64_t fdl_csv_count_filled(const fdl_csv_row *row);

/* What decides whether a file's rows are regular (see csv.h). */
typedef unsigned fdl_row_traits;
enum {
    FDL_ROWS_HAVE_QUOTED_CELL = 1,
    FDL_ROWS_HAVE_QUOTE_AS_TEXT = 2,
    FDL_ROWS_ARE_IRREGULAR = FDL_ROWS_HAVE_QUOTED_CELL | FDL_ROWS_HAVE_QUOTE_AS_TEXT,
};

static inline bool fdl_row_traits_are_regular(fdl_row_traits traits)
{
    return traits != FDL_ROWS_ARE_IRREGULAR;
}

/* The row must be valid. */
fdl_row_traits fdl_row_traits_of(const fdl_csv_row *row, fdl_dialect dialect);

#endif
