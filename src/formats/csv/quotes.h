/* Decides whether a file's quotes really enclose cells.
 *
 * Many TSV files are written without any quoting rules. If one cell begins with a quote and a later
 * cell ends with a quote, they parse as a single cell that swallows the rows between them. */
#ifndef FDL_FORMATS_CSV_QUOTES_H
#define FDL_FORMATS_CSV_QUOTES_H

#include "formats/csv/layout.h"

typedef struct fdl_quote_evidence {
    int64_t first_ambiguous; /* a line number, or 0 */
    bool quoting_proven;     /* some multi-line row makes sense only if quotes enclose cells */
} fdl_quote_evidence;

/* Call this for each row that has several lines. */
void fdl_quote_evidence_add(fdl_quote_evidence *evidence, const fdl_csv_row *row,
                            const fdl_csv_layout *layout, const fdl_csv_options *options);

/* Fails if the file could be read in both ways. */
fdl_status fdl_quote_evidence_check(fdl_quote_evidence evidence, fdl_error *error);

#endif
