/* Scans a file of rows on several threads, with exactly the result of a scan on one.
 *
 * The file is cut into pieces by size. The pieces take turns, in the file's order, to add their
 * rows to the *total*. If there are several threads, each scans its piece *ahead* of that turn: it
 * guesses where a row starts, and collects statistics of its own from there on. In its turn, the
 * total is scanned up to that place. If a row does start there, the piece's result is appended. If
 * not, or if the piece met an error or a very long row, its rows are scanned again as part of the
 * total. So only the total ever fails. */
#ifndef FDL_FORMATS_TEXT_TABLE_SCAN_H
#define FDL_FORMATS_TEXT_TABLE_SCAN_H

#include <stdatomic.h>

#include "formats/text/table_stats.h"

/* A piece that is scanned ahead, or the total. */
typedef struct fdl_table_piece {
    fdl_lines lines;
    fdl_table_stats stats;
    fdl_index index;
    fdl_arena scratch; /* the format's, which resets it */
    int64_t end;       /* rows that start at or after this offset are left to a later call */
    bool is_ahead;     /* the statistics start empty, and line numbers count from the piece */
    void *state;       /* the format's `state_size` bytes, which start zeroed */
} fdl_table_piece;

static inline fdl_status fdl_table_piece_next_line(fdl_table_piece *piece, fdl_line *line,
                                                   fdl_error *error)
{
    return piece->lines.next.offset < piece->end ? fdl_lines_next(&piece->lines, line, error)
                                                 : FDL_END;
}

/* The part of a scan that depends on the format. Only `scan_rows` is required. */
typedef struct fdl_table_scanner {
    size_t state_size;
    /* Reads what precedes the rows, and returns FDL_END if the file has none. If it adds columns,
     * then they are all there are, and each piece starts with as many. */
    fdl_status (*begin)(void *context, fdl_table_piece *total, fdl_error *error);
    /* Moves a piece from the start of a line to where a row probably starts. */
    void (*find_row)(const void *context, fdl_table_piece *piece);
    /* Adds the rows up to the piece's `end` to its statistics and index. It may return FDL_END on
     * success. Several threads call it at once. */
    fdl_status (*scan_rows)(const void *context, fdl_table_piece *piece, fdl_error *error);
    /* Is called just before a piece is appended to a total that has rows, and merges their `state`.
     * Returns false, and leaves the total as it is, if appending would not give the same result as
     * scanning the piece's rows in order. */
    bool (*join)(const void *context, fdl_table_piece *total, const fdl_table_piece *piece);
    fdl_status (*finish)(const void *context, fdl_table_piece *total, fdl_error *error);
} fdl_table_scanner;

/* What the scans of all of a source's files share. */
typedef struct fdl_scan_settings {
    const char *encoding;
    fdl_isa isa;
    int threads;
    int64_t piece_size; /* 0 to choose it; tests give a small one */
    atomic_int busy_threads;
} fdl_scan_settings;

/* Scans a whole file, and hashes it for saved states. */
fdl_status fdl_table_scan(const fdl_table_scanner *scanner, void *context,
                          fdl_scan_settings *settings, const fdl_file *file, fdl_index *index,
                          fdl_error *error);

#endif
