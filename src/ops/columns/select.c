/* `select` changes only the schema. The planner then drops the other columns as early as it can. */
#include <limits.h>

#include "core/operator.h"

typedef struct select_columns {
    fdl_list columns;
} select_columns;

static fdl_status open_select(void *state, fdl_operator *op, fdl_error *error)
{
    const fdl_list *kept = &((const select_columns *)state)->columns;
    return fdl_schema_keep(&op->schema, &op->arena, kept->columns, kept->count, error);
}

const fdl_descriptor fdl_select_op = {
    .name = "select",
    .help = "Keeps only some columns, in the order given.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(select_columns, columns, COLUMN), .required = true, .max_count = INT_MAX,
             .help = "The columns to keep."},
            {0},
        },
    .state_size = sizeof(select_columns),
    .open = open_select,
};
