/* The code shared by the sources whose records are rows of text: `csv`, `jsonl` and `text`.
 *
 * This code reads rows, decodes them to UTF-8, and adds line numbers to error messages. Each
 * source supplies a parser that turns rows into columns. */
#ifndef FDL_OPS_SOURCES_TABLES_ROWS_H
#define FDL_OPS_SOURCES_TABLES_ROWS_H

#include "formats/text/table_scan.h"
#include "ops/sources/files/chunk.h"

/* The rows that a parser gets: those of a chunk, or a single one that another operator asks for. */
typedef struct fdl_rows {
    int64_t count;
    /* Each is UTF-8, padded, and followed by a line end or a zero byte. `data` is NULL if the row
     * has failed. */
    const fdl_string *texts;
    const fdl_chunk_record *records; /* where each row is from */
    /* Set only for regular rows of CSV (see formats/csv/csv.h) that follow each other in a file.
     * Then `texts` is NULL, and the one record holds all rows. An LF follows it. */
    bool is_one_record;
    fdl_arena *scratch; /* lasts as long as the values */

    /* Only the functions below use these. */
    const struct fdl_row_source *source;
    fdl_columns *chunk; /* NULL for a single row */
    fdl_read_context *single;
    fdl_error *single_failure;
} fdl_rows;

/* Writes the columns that are needed, and marks the bad rows. It fails only when out of memory. If
 * no column has been declared yet, the parser only validates the rows. */
typedef fdl_status (*fdl_rows_parser)(const void *state, fdl_rows *rows, fdl_error *error);

/* Each of these is like its namesake for an fdl_columns, but takes a column's position among the
 * source's columns. They return NULL or false when out of memory. */
bool fdl_rows_needs(const fdl_rows *rows, int position);
void *fdl_rows_write(fdl_rows *rows, int position, const int64_t *shapes);
bool fdl_rows_lend_strings(fdl_rows *rows, int position, const int64_t *shapes,
                           const fdl_string *strings);

/* Marks a bad row, and puts its line before the message. A row's first message counts. */
void fdl_rows_fail(fdl_rows *rows, int64_t row, const fdl_error *why);

/* The shared part of a row source's state. It must be the first member, named `rows`. */
typedef struct fdl_row_source {
    fdl_file_source source;
    fdl_scan_settings scan;
    fdl_rows_parser parse;
    fdl_table_stats stats;     /* merged from all files that have records */
    const char *bad_rows_note; /* a sentence for the report; NULL if there are no bad rows */
    struct fdl_read_buffer *peek_buffer; /* used for reads while the pipeline opens */
} fdl_row_source;

#define FDL_ENCODING_PARAM                                                                         \
    .name = "encoding", .type = FDL_PARAM_TEXT, .offset = offsetof(fdl_row_source, scan.encoding), \
    .help = "Such as `windows-1252`, for files in neither UTF-8 nor UTF-16."

/* The descriptor fields that row sources share. Each source adds its own `open`. */
#define FDL_ROW_SOURCE \
    FDL_FILE_CHUNK_SOURCE, .run_chunk = fdl_row_source_run_chunk, .close = fdl_row_source_close

/* Opens the files and merges their statistics. The encoding is appended to the format's
 * `index_name`. Fails if there is no valid row. */
fdl_status fdl_row_source_open(fdl_row_source *self, fdl_format format, fdl_rows_parser parse,
                               fdl_operator *op, fdl_error *error);

fdl_status fdl_row_source_run_chunk(void *source, fdl_columns *chunk, fdl_error *error);
void fdl_row_source_close(void *source);

#endif
