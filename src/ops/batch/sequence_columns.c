#include "ops/batch/sequence_columns.h"

#include "core/error.h"

fdl_status fdl_sequence_columns_check(const fdl_operator *op, const fdl_list *columns,
                                      fdl_error *error)
{
    if (op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE, "it works on samples; put it before the batch");
    for (int i = 0; i < columns->count; i++) {
        const fdl_column *column = fdl_operator_column(op, columns->columns[i]);
        if (column->ndim == 0 || fdl_dtype_is_string(column->dtype))
            return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not a sequence of numbers",
                            column->name, fdl_column_type_text(column).text);
        for (int earlier = 0; earlier < i; earlier++)
            if (columns->columns[earlier] == columns->columns[i])
                return fdl_fail(error, FDL_ERROR_USAGE, "columns lists '%s' twice", column->name);
    }
    return FDL_OK;
}
