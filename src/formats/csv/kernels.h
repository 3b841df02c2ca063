/* Vector loops for the rows and cells that most tables consist of. Each gives the same results
 * as the general code in split.h and cell.h, and leaves all other rows and cells to that code.
 *
 * row_loops.h and x86/number_loops.h hold the loops, which are compiled once for each instruction
 * set. */
#ifndef FDL_FORMATS_CSV_KERNELS_H
#define FDL_FORMATS_CSV_KERNELS_H

#include "core/cpu.h"
#include "formats/csv/split.h"
#include "formats/text/cell.h"

/* Splitting may overwrite this many cells after those of the rows that it was asked for. */
#define FDL_SPARE_CELLS 80

/* A row is *simple* if it is one line that ends with LF or CRLF, has exactly the table's width, has
 * no blank at either end of a cell, and has quotes only around whole cells. */
typedef struct fdl_simple_rows {
    /* The caller sets these, and zeroes the rest. `cells` is filled row after row. */
    fdl_string *cells;
    int64_t width, max_count; /* at most FDL_MAX_CELL_ROWS rows */
    bool finds_non_ascii;

    int64_t count;
    /* If one of these is false, no row has it. The cells still include their quotes, and the last
     * of a row includes its CR. */
    bool has_quotes, has_cr;
    uint64_t non_ascii; /* a bit for each row that is not ASCII, if that was asked for */
} fdl_simple_rows;

typedef struct fdl_csv_kernels {
    /* Splits the simple rows that the padded text starts with. */
    void (*split_simple_rows)(fdl_dialect dialect, fdl_string text, fdl_simple_rows *rows);
    /* The same for text that is known to consist of regular rows (see csv.h). The dialect has
     * quotes only if some cell is in quotes. On other text, its cells are wrong but lie inside the
     * text. */
    void (*split_regular_rows)(fdl_dialect dialect, fdl_string text, fdl_simple_rows *rows);

    /* These do the work of their namesakes in cell.h for the first `count` cells, but only for
     * empty cells, clear text, and most numbers without an exponent. They return the
     * rows that are left. Both may be NULL. */
    uint64_t (*count_cells)(fdl_cells cells, int64_t count, fdl_decimal decimal,
                            int64_t counts[FDL_CELL_KINDS]);
    uint64_t (*store_cells)(fdl_cells cells, int64_t count, fdl_decimal decimal, fdl_dtype dtype,
                            void *to);
} fdl_csv_kernels;

extern const fdl_csv_kernels fdl_csv_kernels_c, fdl_csv_kernels_avx2, fdl_csv_kernels_avx512;

const fdl_csv_kernels *fdl_csv_kernels_for(fdl_isa isa);

/* The text of one of the rows, without its line's end. Call this before fdl_simple_rows_clean(). */
static inline fdl_string fdl_simple_row_text(const fdl_simple_rows *rows, int64_t row)
{
    const fdl_string *first = rows->cells + row * rows->width, *last = first + rows->width - 1;
    const bool has_cr = rows->has_cr && last->size > 0 && last->data[last->size - 1] == '\r';
    return (fdl_string){first->data, (size_t)(last->data - first->data) + last->size - has_cr};
}

/* Removes the quotes and CRs from the cells. Returns whether any cell was in quotes. */
bool fdl_simple_rows_clean(fdl_simple_rows *rows);

#endif
