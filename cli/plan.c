#include <inttypes.h>
#include <stdio.h>

#include "job.h"
#include "summary.h"

enum {
    LISTED_CLASSES = 10,
};

void print_column(const fdl_column *column)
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

static void print_plan(const fdl_report *report)
{
    for (int id = 0; id < report->operator_count; id++) {
        const fdl_operator_report *op = report->operators[id];
        const fdl_stage_report *stage = report->stages[op->stage];
        if (id == stage->first_operator)
            printf("stage %d: workers %d, connector %d\n", op->stage, stage->workers,
                   stage->connector);
        printf("  %2d  %s\n", id, op->name);
    }
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    puts("\ncolumns:");
    for (int i = 0; i < last->column_count; i++)
        print_column(last->columns[i]);
    printf("\nlength: %" PRId64 " steps an epoch, from %" PRId64 " records\n", last->length,
           report->operators[0]->length);
}

static json_t *length_json(int64_t length)
{
    return length == FDL_VARIES ? json_null() : json_integer(length);
}

json_t *column_json(const fdl_column *column)
{
    json_t *shape = json_array(), *classes = column->classes ? json_array() : NULL;
    for (int i = 0; i < column->ndim; i++)
        json_array_append_new(shape, length_json(column->shape[i]));
    for (int64_t i = 0; classes && i < column->class_count; i++)
        json_array_append_new(classes, json_name(column->classes[i]));
    return json_pack("{so ss so so*}", "name", json_name(column->name), "dtype",
                     fdl_dtype_name(column->dtype), "shape", shape, "classes", classes);
}

static void print_plan_json(const fdl_report *report)
{
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    json_t *columns = json_array();
    for (int i = 0; i < last->column_count; i++)
        json_array_append_new(columns, column_json(last->columns[i]));
    print_json(json_pack("{so so so so}", "stages", stages_json(report), "columns", columns,
                         "length", length_json(last->length), "records",
                         length_json(report->operators[0]->length)));
    putchar('\n');
}

int command_plan(int argc, char **argv)
{
    gboolean json = false;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one JSON object, with all class names"},
        {0},
    };
    job self;
    const int status = job_open(&self, argc, argv, options);
    if (status != EXIT_SUCCESS)
        return status;
    fdl_report *report = job_report(&self);
    if (report)
        (json ? print_plan_json : print_plan)(report);
    fdl_report_free(report);
    return job_close(&self);
}
