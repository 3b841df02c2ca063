/* What the sources share whose records are rows of text: they are fetched, decoded, and named by
 * their line. Each source adds a function that turns one into values. */
#ifndef FDL_OPS_SOURCES_TABLES_ROWS_H
#define FDL_OPS_SOURCES_TABLES_ROWS_H

#include "formats/text/table_stats.h"
#include "ops/sources/files/source.h"

/* The row is UTF-8 in the reading's scratch memory, with a zero byte after it. It sets all of a
 * list's lengths. Before any column is declared, it only checks the row. */
typedef fdl_status (*fdl_row_parser)(const void *state, fdl_string row, fdl_reading *reading,
                                     fdl_error *error);

/* The first member of such a source's state, where it is named `rows`. */
typedef struct fdl_row_source {
    fdl_file_source source;
    const char *encoding;
    fdl_row_parser parse;
    fdl_table_stats survey;     /* of all files that have records */
    const char *bad_rows;       /* a sentence for the report; NULL if there are none */
    struct fdl_stretch *peeked; /* rows that were read ahead for peeking */
} fdl_row_source;

#define FDL_ENCODING_PARAM                                                                    \
    .name = "encoding", .type = FDL_PARAM_TEXT, .offset = offsetof(fdl_row_source, encoding), \
    .help = "Such as `windows-1252`, for files in neither UTF-8 nor UTF-16."

/* The rest of a descriptor, but for `open`. */
#define FDL_ROW_SOURCE \
    FDL_FILE_SOURCE, .close = fdl_row_source_close, .free_local = fdl_row_source_free_local

/* The encoding is added to the format's `index_name`. There is a sound row then. */
fdl_status fdl_row_source_open(fdl_row_source *self, fdl_format format, fdl_row_parser parse,
                               fdl_operator *op, fdl_error *error);

void fdl_row_source_free_local(void *local);
void fdl_row_source_close(void *source);

#endif
