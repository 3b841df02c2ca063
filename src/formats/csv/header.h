/* Tells a header from a row of data, in a table that has only text. */
#ifndef FDL_FORMATS_CSV_HEADER_H
#define FDL_FORMATS_CSV_HEADER_H

#include "formats/csv/row.h"

/* Whether there is evidence that the first of these rows names the table's `width` columns. Also
 * true if no rows of that width follow, because there is then no data to misread. */
bool fdl_csv_looks_like_header(const fdl_csv_row *rows, int count, int64_t width);

#endif
