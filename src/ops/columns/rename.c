/* `rename` changes only the schema, and leaves the data where it is. */
#include "core/error.h"
#include "core/operator.h"

typedef struct rename_column {
    int column;
    const char *to;
} rename_column;

static fdl_status open_rename(void *state, fdl_operator *op, fdl_error *error)
{
    const rename_column *self = state;
    const int other = fdl_schema_find(&op->schema, self->to);
    if (other >= 0 && other != self->column)
        return fdl_fail(error, FDL_ERROR_USAGE, "there is a column '%s' already", self->to);
    fdl_schema_rename(&op->schema, self->column, self->to);
    return FDL_OK;
}

const fdl_descriptor fdl_rename_op = {
    .name = "rename",
    .help = "Gives a column another name.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(rename_column, column, COLUMN), .required = true, .help = "The column."},
            {FDL_PARAM(rename_column, to, TEXT), .required = true, .help = "Its new name."},
            {0},
        },
    .state_size = sizeof(rename_column),
    .open = open_rename,
};
