/* select, rename and copy, which change the schema and leave the data where it is. */
#include <limits.h>

#include "core/error.h"
#include "core/sample.h"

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

typedef struct copy_column {
    int column;
    fdl_list to;
    int *copies;
} copy_column;

static fdl_status open_copy(void *state, fdl_operator *op, fdl_error *error)
{
    copy_column *self = state;
    fdl_field field = op->schema.fields[self->column];
    if (fdl_field_is_on_device(&field))
        return fdl_fail(error, FDL_ERROR_USAGE, FDL_NOT_ON_HOST, field.column.name);
    self->copies = fdl_arena_zeroed(&op->arena, (size_t)self->to.count, sizeof *self->copies);
    if (!self->copies)
        return fdl_fail_memory(error);
    for (int i = 0; i < self->to.count; i++) {
        field.column.name = self->to.texts[i];
        if (fdl_schema_find(&op->schema, field.column.name) >= 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "there is a column '%s' already",
                            field.column.name);
        FDL_TRY(fdl_operator_declare(op, &field.column, &self->copies[i], error));
        op->schema.fields[self->copies[i]].planar = field.planar;
        op->schema.fields[self->copies[i]].lengths = field.lengths;
    }
    return FDL_OK;
}

/* With no buffer to share, a copy that leaves the stage unchanged gets memory of its own. */
static fdl_status run_copy(void *state, fdl_sample *sample, fdl_error *error)
{
    const copy_column *self = state;
    for (int i = 0; i < self->to.count; i++)
        sample->values[self->copies[i]] = (fdl_value){sample->values[self->column].tensor};
    return FDL_OK;
}

const fdl_descriptor fdl_copy_op = {
    .name = "copy",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .help = "Adds copies of a column, such as for several views of one image. The operators that "
            "then work on each have draws of their own.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(copy_column, to, TEXT), .required = true, .max_count = 256,
             .help = "The names of the new columns."},
            {FDL_PARAM(copy_column, column, COLUMN), .fallback = "image", .help = "The column."},
            {0},
        },
    .state_size = sizeof(copy_column),
    .open = open_copy,
    .run = run_copy,
};
