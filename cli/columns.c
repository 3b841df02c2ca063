/* Describing columns, for `plan` and `info`. */
#include <inttypes.h>
#include <stdio.h>

#include "cli.h"

enum {
    LISTED_CLASSES = 10,
};

static void print_column(const fdl_column *column)
{
    printf("  %-12s %s", column->name, fdl_dtype_name(column->dtype));
    for (int i = 0; i < column->ndim; i++) {
        fputs(i == 0 ? " [" : ", ", stdout);
        if (column->shape[i] == FDL_VARIES)
            putchar('?');
        else
            printf("%" PRId64, column->shape[i]);
    }
    fputs(column->ndim > 0 ? "]" : "", stdout);
    if (column->class_count > 0)
        printf(", %" PRId64 " classes", column->class_count);
    for (int64_t i = 0; column->classes && i < MIN(column->class_count, LISTED_CLASSES); i++)
        printf("%s%s", i == 0 ? ": " : ", ", column->classes[i][0] ? column->classes[i] : "-");
    puts(column->classes && column->class_count > LISTED_CLASSES ? ", ..." : "");
}

void print_columns(const fdl_column *const *columns, int count)
{
    puts("\ncolumns:");
    for (int i = 0; i < count; i++)
        print_column(columns[i]);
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
