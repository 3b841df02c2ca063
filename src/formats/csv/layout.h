/* Finding a CSV file's delimiter and header from its first rows.
 *
 * What lies above a header is passed over only where the rows show that it is no part of the table.
 * Where they could be read in two ways, the message names the parameter that settles it. */
#ifndef FDL_FORMATS_CSV_LAYOUT_H
#define FDL_FORMATS_CSV_LAYOUT_H

#include "formats/csv/csv.h"
#include "formats/csv/row.h"

typedef struct fdl_csv_layout {
    fdl_dialect dialect;
    int64_t width;
    const fdl_string *header; /* `width` cells, or NULL if there is none */
} fdl_csv_layout;

/* Leaves `lines` before the first row of data. The header lies in `arena`. FDL_END if the file has
 * no rows. */
fdl_status fdl_csv_find_layout(const fdl_csv_options *options, fdl_lines *lines, fdl_arena *arena,
                               fdl_csv_layout *layout, fdl_error *error);

/* Whether the row says what the header does. */
bool fdl_csv_repeats_header(const fdl_csv_layout *layout, const fdl_csv_row *row);

#endif
