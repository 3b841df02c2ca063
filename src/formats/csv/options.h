/* The user's parameters for reading CSV. */
#ifndef FDL_FORMATS_CSV_OPTIONS_H
#define FDL_FORMATS_CSV_OPTIONS_H

#include <feedline/operator.h>

#include "formats/csv/kernels.h"
#include "formats/text/table_scan.h"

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
    fdl_scan_settings *settings;
    const fdl_csv_kernels *kernels;
    char delimiter; /* 0 to detect it */
    int quotes;     /* an fdl_quoting */
    /* A comma if all files are named .csv, a tab if all are named .tsv, and else 0. It matters only
     * for a file with one column, whose rows do not show their format. */
    char named_delimiter;
    int header;                      /* an fdl_header_choice */
    int64_t header_line, first_line; /* 0 to detect them */
    fdl_list names;
    int decimal; /* an fdl_decimal */
    int totals;  /* an fdl_totals */
} fdl_csv_options;

#endif
