/* Describing columns, for `plan` and `info`. */
#include <stdio.h>

#include "cli.h"

void print_columns(const fdl_column *const *columns, int count)
{
    puts("\ncolumns:");
    for (int i = 0; i < count; i++)
        fdl_column_print(columns[i], stdout);
}

static json_t *column_json(const fdl_column *column)
{
    json_t *shape = json_array(), *classes = column->classes ? json_array() : NULL;
    for (int i = 0; i < column->ndim; i++)
        json_array_append_new(shape, length_json(column->shape[i]));
    for (int64_t i = 0; classes && i < column->class_count; i++)
        json_array_append_new(classes, json_name(column->classes[i]));
    return json_pack("{so ss so so*}", "name", json_name(column->name), "dtype",
                     fdl_dtype_name(column->dtype), "shape", shape, "classes", classes);
}

json_t *columns_json(const fdl_column *const *columns, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, column_json(columns[i]));
    return list;
}
