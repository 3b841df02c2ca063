/* Classifies the text of a table's cell, and converts it to a number. Text that is classified or
 * converted must be padded (see bytes.h). */
#ifndef FDL_FORMATS_TEXT_CELL_H
#define FDL_FORMATS_TEXT_CELL_H

#include "core/tensor.h"
#include "formats/text/bytes.h"

typedef enum fdl_cell_kind {
    FDL_CELL_EMPTY,
    FDL_CELL_BOOL,
    FDL_CELL_INT,
    FDL_CELL_LONG, /* an int64 that a double would round */
    FDL_CELL_FLOAT,
    FDL_CELL_NOT_FINITE,
    FDL_CELL_CODE,      /* digits that a number would not preserve: 007, +49, or too many */
    FDL_CELL_FORMATTED, /* a number only if the decimal mark is known: 1,234 or (12,5) */
    FDL_CELL_TEXT,
    FDL_CELL_KINDS,
} fdl_cell_kind;

typedef enum fdl_decimal {
    FDL_DECIMAL_PLAIN, /* as programs write numbers */
    FDL_DECIMAL_POINT, /* this and the next allow thousands separators and accounting signs */
    FDL_DECIMAL_COMMA,
} fdl_decimal;

fdl_cell_kind fdl_cell_kind_of(fdl_string text, fdl_decimal decimal);

/* The cells of one column in several rows. They are `stride` apart. A set of those rows is a
 * uint64_t with a bit for each. */
typedef struct fdl_cells {
    const fdl_string *first;
    int64_t stride;
} fdl_cells;

#define FDL_MAX_CELL_ROWS 64

static inline uint64_t fdl_first_rows(int64_t count)
{
    return count < FDL_MAX_CELL_ROWS ? fdl_low_bits((size_t)count) : UINT64_MAX;
}

static inline fdl_string fdl_cells_at(fdl_cells cells, int64_t row)
{
    return cells.first[row * cells.stride];
}

/* Adds the cells of some rows to a column's counts by kind. Stops after a cell that is the first of
 * its kind, sets `*last` to that kind, and returns the rows from that one on. Otherwise returns 0.
 * Once a column has text, every cell that starts with a letter counts as text. */
uint64_t fdl_cells_count(fdl_cells cells, uint64_t rows, fdl_decimal decimal,
                         int64_t counts[FDL_CELL_KINDS], fdl_cell_kind *last);

static inline bool fdl_cell_is_number(fdl_cell_kind kind)
{
    return kind == FDL_CELL_INT || kind == FDL_CELL_LONG || kind == FDL_CELL_FLOAT ||
           kind == FDL_CELL_FORMATTED;
}

/* Whether the text is empty, or is a word such as NA or null. */
bool fdl_cell_means_missing(fdl_string text);

/* Whether a cell that is not a number could have been meant as one. It may mark a missing value, as
 * `NA`, `-` and `unknown` do. Or it may be a malformed number, such as `12kg`, `<0.1`, `about 5`,
 * `#DIV/0!` or `l0`. A zero byte must follow the text. */
bool fdl_cell_may_replace_number(fdl_string text);

/* Each function stores one element of a numeric dtype, and fails if the dtype cannot hold the
 * value. Only a float dtype can hold a missing value, as NaN. */
fdl_status fdl_cell_store(fdl_string text, fdl_decimal decimal, fdl_dtype dtype, void *to,
                          fdl_error *error);
fdl_status fdl_cell_store_int(int64_t number, fdl_dtype dtype, void *to, fdl_error *error);
fdl_status fdl_cell_store_float(double number, fdl_dtype dtype, void *to, fdl_error *error);

/* Stores the cells of some rows in their places in an array. Returns the rows from the first that
 * fails on, or 0. */
uint64_t fdl_cells_store(fdl_cells cells, uint64_t rows, fdl_decimal decimal, fdl_dtype dtype,
                         void *to, fdl_error *error);

/* Returns how many bytes of the text to show in a message. The count stays within the first line,
 * and does not split a UTF-8 character. */
int fdl_cell_shown_size(fdl_string text);

#define FDL_MAX_SHOWN 47

#endif
