/* Classifies the text of a table's cell, and converts it to a number. Every text passed to these
 * functions must be followed by a zero byte. */
#ifndef FDL_FORMATS_TEXT_CELL_H
#define FDL_FORMATS_TEXT_CELL_H

#include "core/tensor.h"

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

static inline bool fdl_cell_is_number(fdl_cell_kind kind)
{
    return kind == FDL_CELL_INT || kind == FDL_CELL_LONG || kind == FDL_CELL_FLOAT ||
           kind == FDL_CELL_FORMATTED;
}

/* Whether the text is empty, or is a word such as NA or null. */
bool fdl_cell_means_missing(fdl_string text);

/* Whether a cell that is not a number could have been meant as one. It may mark a missing value, as
 * `NA`, `-` and `unknown` do. Or it may be a malformed number, such as `12kg`, `<0.1`, `about 5`,
 * `#DIV/0!` or `l0`. */
bool fdl_cell_may_replace_number(fdl_string text);

/* Each function stores one element of a numeric dtype, and fails if the dtype cannot hold the
 * value. Only a float dtype can hold a missing value, as NaN. */
fdl_status fdl_cell_store(fdl_string text, fdl_decimal decimal, fdl_dtype dtype, void *to,
                          fdl_error *error);
fdl_status fdl_cell_store_int(int64_t number, fdl_dtype dtype, void *to, fdl_error *error);
fdl_status fdl_cell_store_float(double number, fdl_dtype dtype, void *to, fdl_error *error);

/* Returns how many bytes of the text to show in a message. The count stays within the first line,
 * and does not split a UTF-8 character. */
int fdl_cell_shown_size(fdl_string text);

#define FDL_MAX_SHOWN 47

#endif
