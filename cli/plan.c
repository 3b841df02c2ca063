#include <inttypes.h>
#include <stdio.h>

#include "job.h"
#include "summary.h"

enum {
    NAME_WIDTH = 24,
};

/* How many joins lie between an operator and the last one. */
static int depth_of(const fdl_report *report, const fdl_operator_report *op)
{
    int depth = 0;
    for (; op->parent >= 0; op = report->operators[op->parent])
        depth += report->operators[op->parent]->input_count > 1;
    return depth;
}

static void print_operator(const fdl_report *report, int id)
{
    const fdl_operator_report *op = report->operators[id];
    const int indent = 2 * depth_of(report, op);
    printf("  %2d  %*s%-*s", id, indent, "", MAX(NAME_WIDTH - indent, 0), op->name);
    if (op->length >= 0)
        printf(" %12" PRId64, op->length);
    else
        printf(" %12s", op->length == FDL_ENDLESS ? "endless" : "unknown");
    for (int input = 0, listed = 0; op->input_count > 1 && input < id; input++) {
        if (report->operators[input]->parent == id)
            printf("%s%d", listed++ ? ", " : "  from ", input);
    }
    if (op->passes > 0)
        printf("  %.3g passes in one of the mix", op->passes);
    putchar('\n');
}

/* Of all sources together. */
static int64_t count_records(const fdl_report *report)
{
    int64_t records = 0;
    for (int id = 0; id < report->operator_count; id++) {
        const fdl_operator_report *op = report->operators[id];
        if (op->input_count == 0 &&
            (op->length < 0 || __builtin_add_overflow(records, op->length, &records)))
            return FDL_VARIES;
    }
    return records;
}

static void print_plan(const fdl_report *report)
{
    for (int id = 0; id < report->operator_count; id++) {
        const int number = report->operators[id]->stage;
        const fdl_stage_report *stage = report->stages[number];
        if (id == stage->first_operator)
            printf("stage %d: workers %d, connector %d\n", number, stage->workers,
                   stage->connector);
        print_operator(report, id);
    }
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    print_columns(last->columns, last->column_count);

    if (last->length >= 0)
        printf("\nlength: %" PRId64 " steps an epoch", last->length);
    else
        printf("\nlength: %s", last->length == FDL_ENDLESS ? "endless" : "not known ahead");
    if (count_records(report) >= 0)
        printf(", from %" PRId64 " records", count_records(report));
    if (report->world > 1)
        printf(", on rank %d of %d", report->rank, report->world);
    putchar('\n');
}

static json_t *tree_json(const fdl_report *report)
{
    json_t *operators = json_array();
    for (int id = 0; id < report->operator_count; id++) {
        const fdl_operator_report *op = report->operators[id];
        json_array_append_new(operators,
                              json_pack("{so so so so*}", "name", json_name(op->name), "parent",
                                        op->parent < 0 ? json_null() : json_integer(op->parent),
                                        "length", length_json(op->length), "passes",
                                        op->passes > 0 ? json_real(op->passes) : NULL));
    }
    return operators;
}

static void print_plan_json(const fdl_report *report)
{
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    json_t *columns = columns_json(last->columns, last->column_count);
    print_json(json_pack("{so so so so so}", "stages", stages_json(report), "operators",
                         tree_json(report), "columns", columns, "length", length_json(last->length),
                         "records", length_json(count_records(report))));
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
    const int status = job_open(&self, argc, argv, options, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    fdl_report *report = job_report(&self);
    if (report)
        (json ? print_plan_json : print_plan)(report);
    fdl_report_free(report);
    return job_close(&self);
}
