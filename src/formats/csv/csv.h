/* CSV, TSV and similar formats, in which each row is a record.
 *
 * The column statistics in an index's metadata are in the order of the cells. Empty rows, and rows
 * that repeat the header, are not records. */
#ifndef FDL_FORMATS_CSV_CSV_H
#define FDL_FORMATS_CSV_CSV_H

#include <feedline/operator.h>

#include "formats/records/format.h"

/* A column that the header does not name gets this prefix and its position, counted from 1. */
#define FDL_UNNAMED "column_"

typedef enum fdl_totals {
    FDL_TOTALS_REFUSE,
    FDL_TOTALS_SKIP,
    FDL_TOTALS_KEEP,
} fdl_totals;

typedef enum fdl_quoting {
    FDL_QUOTES_ARE_TEXT,
    FDL_QUOTES_ENCLOSE,
    FDL_QUOTES_ENCLOSE_UNLESS_DOUBTFUL,
} fdl_quoting;

typedef enum fdl_header_choice {
    FDL_HAS_NO_HEADER,
    FDL_HAS_HEADER,
    FDL_HAS_HEADER_UNLESS_DOUBTFUL,
} fdl_header_choice;

typedef struct fdl_csv_options {
    const char *encoding;
    char delimiter; /* 0 to detect it */
    int quotes;     /* an fdl_quoting */
    /* The files are named .csv, so quotes enclose cells even with only one column. */
    bool named_csv;
    int header;                      /* an fdl_header_choice */
    int64_t header_line, first_line; /* 0 to detect them */
    fdl_list names;
    int decimal; /* an fdl_decimal */
    int totals;  /* an fdl_totals */
} fdl_csv_options;

/* The format's `scan` function. Its context is an fdl_csv_options. */
fdl_status fdl_csv_scan(const void *options, const fdl_file *file, fdl_index *index,
                        fdl_error *error);

#endif
