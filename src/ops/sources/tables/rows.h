/* The code shared by the sources whose records are rows of text: `csv`, `jsonl` and `text`.
 *
 * This code reads a row, decodes it to UTF-8, and adds its line number to error messages. Each
 * source supplies a parser that turns one row into values. */
#ifndef FDL_OPS_SOURCES_TABLES_ROWS_H
#define FDL_OPS_SOURCES_TABLES_ROWS_H

#include "formats/text/table_stats.h"
#include "ops/sources/files/source.h"

/* Turns one row into values. `row` is UTF-8 in the context's scratch memory, followed by a zero
 * byte. For a list, the parser sets every length of the shape. If no column has been declared yet,
 * the parser only validates the row. */
typedef fdl_status (*fdl_row_parser)(const void *state, fdl_string row, fdl_read_context *context,
                                     fdl_error *error);

/* The shared part of a row source's state. It must be the first member, named `rows`. */
typedef struct fdl_row_source {
    fdl_file_source source;
    const char *encoding;
    fdl_row_parser parse;
    fdl_table_stats stats;     /* merged from all files that have records */
    const char *bad_rows_note; /* a sentence for the report; NULL if there are no bad rows */
    struct fdl_read_buffer *peek_buffer; /* used for reads while the pipeline opens */
} fdl_row_source;

#define FDL_ENCODING_PARAM                                                                    \
    .name = "encoding", .type = FDL_PARAM_TEXT, .offset = offsetof(fdl_row_source, encoding), \
    .help = "Such as `windows-1252`, for files in neither UTF-8 nor UTF-16."

/* The descriptor fields that row sources share. Each source adds its own `open`. */
#define FDL_ROW_SOURCE \
    FDL_FILE_SOURCE, .close = fdl_row_source_close, .free_local = fdl_row_source_free_local

/* Opens the files and merges their statistics. The encoding is appended to the format's
 * `index_name`. Fails if there is no valid row. */
fdl_status fdl_row_source_open(fdl_row_source *self, fdl_format format, fdl_row_parser parse,
                               fdl_operator *op, fdl_error *error);

void fdl_row_source_free_local(void *local);
void fdl_row_source_close(void *source);

#endif
