/* Finds the values of a column in a record batch. Any number of threads may do so at once. */
#ifndef FDL_FORMATS_ARROW_VALUE_H
#define FDL_FORMATS_ARROW_VALUE_H

#include "formats/arrow/columns.h"

typedef struct fdl_arrow_value {
    fdl_tensor tensor;    /* points into the batch where possible, and else into scratch memory */
    bool can_be_borrowed; /* its numbers are aligned, and a zero byte follows each of its strings */
    bool is_path;         /* the string is the path of the file that holds the value */
} fdl_arrow_value;

/* The batch must have passed fdl_arrow_schema_check(). A null, a ragged list and an offset that is
 * out of bounds are FDL_ERROR_DATA. Messages name neither the column nor the row. */
fdl_status fdl_arrow_value_find(const fdl_arrow_column *column, const struct ArrowArray *batch,
                                int64_t row, fdl_arena *scratch, fdl_arrow_value *value,
                                fdl_error *error);

#endif
