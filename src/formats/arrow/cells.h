/* Reads many rows of one column at once, where a row's value is one run of bytes: a number, a
 * string, a dictionary's entry, or a list of numbers. Any number of threads may do so at once.
 *
 * A row that is bad or unusual is left to fdl_arrow_value_find(), which also says what is wrong. */
#ifndef FDL_FORMATS_ARROW_CELLS_H
#define FDL_FORMATS_ARROW_CELLS_H

#include "formats/arrow/columns.h"

/* Where one column's values are in one record batch. A *slot* is an index into Arrow's buffers. */
typedef struct fdl_arrow_cells {
    bool is_readable; /* if not, all its rows are left */
    int64_t shift;    /* from a row's number to its slot */
    const uint8_t *valid;
    struct {
        const char *indices; /* which lead from a row's slot to a slot of the fields below */
        int64_t first, count;
        const uint8_t *valid;
    } dictionary;
    const char *offsets, *data;
    int64_t limit; /* for lists, the largest offset; for strings, the slot of the largest */
    const struct ArrowArray *array;
} fdl_arrow_cells;

/* The batch must have passed fdl_arrow_schema_check(). Its first row has the number `first_row`. */
fdl_arrow_cells fdl_arrow_cells_find(const fdl_arrow_column *column, const struct ArrowArray *batch,
                                     int64_t first_row);

/* Row i has the number numbers[i], and is in cells[batches[i]]. */
typedef struct fdl_arrow_rows {
    const int64_t *numbers, *batches;
    int64_t count;
    bool are_adjacent; /* each follows the one before it, in one record batch */
} fdl_arrow_rows;

/* Stores each row's numbers in `to`, if the column has numbers of one shape. Otherwise it stores an
 * fdl_string for each row, which points at the row's bytes in the batch. Returns how many rows were
 * left, and lists their places among `rows` in `left`. */
int64_t fdl_arrow_cells_read(const fdl_arrow_column *column, const fdl_arrow_cells *cells,
                             const fdl_arrow_rows *rows, void *to, int64_t *left);

#endif
