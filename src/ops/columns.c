/* select and rename, which change the schema and cost nothing for each sample. */
#include <limits.h>

#include "core/operator.h"

typedef struct select_columns {
    fdl_list columns;
} select_columns;

static int times_listed(const fdl_list *list, int id)
{
    int times = 0;
    for (int i = 0; i < list->count; i++)
        times += list->columns[i] == id;
    return times;
}

static fdl_status open_select(void *state, fdl_operator *op, fdl_error *error)
{
    const fdl_list *kept = &((const select_columns *)state)->columns;
    fdl_schema *schema = &op->schema;
    for (int id = 0; id < schema->id_count; id++) {
        const int times = times_listed(kept, id);
        if (times > 1)
            return fdl_fail(error, FDL_ERROR_USAGE, "columns lists '%s' twice",
                            schema->fields[id].column.name);
        if (times == 0)
            schema->fields[id].column.name = NULL;
    }
    for (schema->count = 0; schema->count < kept->count; schema->count++)
        schema->ids[schema->count] = kept->columns[schema->count];
    return FDL_OK;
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
    op->schema.fields[self->column].column.name = self->to;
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
