/* Detects a CSV file's delimiter and header from its first rows.
 *
 * Lines above a header are skipped only if the rows show that those lines are not part of the
 * table. If the rows could be read in two ways, the error names the parameter that decides. */
#ifndef FDL_FORMATS_CSV_LAYOUT_H
#define FDL_FORMATS_CSV_LAYOUT_H

#include "formats/csv/options.h"
#include "formats/csv/row.h"

typedef struct fdl_csv_layout {
    fdl_dialect dialect;
    int64_t width;
    const fdl_string *header; /* `width` cells, or NULL if there is none */
} fdl_csv_layout;

/* Leaves `lines` at the first row of data. The header is allocated in `arena`. Returns FDL_END if
 * the file has no rows. */
fdl_status fdl_csv_find_layout(const fdl_csv_options *options, fdl_lines *lines, fdl_arena *arena,
                               fdl_csv_layout *layout, fdl_error *error);

/* Whether the row has the same cells as the header. */
static inline bool fdl_csv_repeats_header(const fdl_csv_layout *layout, const fdl_csv_row *row)
{
    if (!layout->header || layout->width < 2 || row->cells.count < layout->width)
        return false;
    for (int64_t i = 0; i < layout->width; i++) {
        const fdl_string cell = row->cells.at[i], name = layout->header[i];
        /* The test of the first byte saves nearly all calls. */
        if ((cell.size != name.size) | ((cell.size > 0) & (cell.data[0] != name.data[0])) ||
            memcmp(cell.data, name.data, cell.size) != 0)
            return false;
    }
    return true;
}

#endif
