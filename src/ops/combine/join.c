#include "ops/combine/join.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"
#include "ops/batch/axes.h"

static fdl_status init_join(fdl_operator *op, size_t max_columns, fdl_error *error)
{
    for (int i = 0; i < op->input_count; i++) {
        const fdl_operator *input = op->inputs[i];
        if (input->batched != op->batched)
            return fdl_fail(error, FDL_ERROR_USAGE, "batch must be in all inputs or in none");
        if (input->partitioned != op->partitioned)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "partition must be in all inputs, or after this");
    }
    int **columns = fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof *columns);
    for (int i = 0; columns && i < op->input_count; i++) {
        columns[i] = fdl_arena_alloc(&op->arena, max_columns * sizeof(int));
        if (!columns[i])
            return fdl_fail_memory(error);
        memset(columns[i], -1, max_columns * sizeof(int));
    }
    op->as_join->columns = columns;
    op->as_join->input_uses =
        fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof(fdl_input_use));
    return columns && op->as_join->input_uses ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status declare(fdl_operator *op, const fdl_field *field, fdl_error *error)
{
    int id = -1;
    FDL_TRY(fdl_operator_declare(op, &field->column, &id, error));
    op->schema.fields[id].planar = field->planar;
    op->schema.fields[id].lengths = field->lengths;
    return FDL_OK;
}

/* The two lists of class names must agree where both have a name. One may be longer. */
static fdl_status merge_classes(fdl_column *merged, const fdl_column *other, int input,
                                fdl_error *error)
{
    const int64_t shared =
        merged->classes && other->classes ? FDL_MIN(merged->class_count, other->class_count) : 0;
    for (int64_t label = 0; label < shared; label++) {
        const char *a = merged->classes[label], *b = other->classes[label];
        if (a[0] && b[0] && strcmp(a, b) != 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "in column '%s', %d means '%s' in one input, but '%s' in input %d; "
                            "give all sources the same `classes`",
                            merged->name, (int)label, a, b, input);
    }
    const bool unknown = merged->class_count == 0 || other->class_count == 0;
    if (unknown || other->class_count > merged->class_count) {
        merged->classes = unknown ? NULL : other->classes;
        merged->class_count = unknown ? 0 : other->class_count;
    }
    return FDL_OK;
}

/* An axis is a length if it is a length in any input, or if the inputs fix it at
 * different sizes. */
static void merge_shapes(fdl_field *merged, const fdl_field *other)
{
    const fdl_length_axes ours = fdl_field_lengths(merged), theirs = fdl_field_lengths(other);
    merged->lengths = (fdl_length_axes){FDL_MIN(ours.basis, theirs.basis), ours.axes | theirs.axes};
    for (int i = 0; i < merged->column.ndim; i++) {
        const int64_t a = merged->column.shape[i], b = other->column.shape[i];
        if (a != b && a != FDL_VARIES && b != FDL_VARIES)
            merged->lengths.axes |= 1U << i;
        merged->column.shape[i] = a == b ? a : FDL_VARIES;
    }
}

static fdl_status merge(fdl_field *merged, const fdl_field *other, int input, fdl_error *error)
{
    fdl_column *column = &merged->column;
    if (other->column.dtype != column->dtype || other->column.ndim != column->ndim ||
        other->planar != merged->planar)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s in input 0, but %s in input %d",
                        column->name, fdl_column_type_text(column).text,
                        fdl_column_type_text(&other->column).text, input);
    merge_shapes(merged, other);
    return merge_classes(column, &other->column, input, error);
}

static fdl_status fail_missing(const char *name, int input, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "input %d has no column '%s'; give all inputs the same columns, with select or "
                    "rename",
                    input, name);
}

static fdl_status join_column(fdl_operator *op, fdl_field merged, fdl_error *error)
{
    for (int i = 0; i < op->input_count; i++) {
        const fdl_schema *schema = &op->inputs[i]->schema;
        const int id = op->as_join->columns[i][op->schema.count] =
            fdl_schema_find(schema, merged.column.name);
        if (id < 0)
            return fail_missing(merged.column.name, i, error);
        FDL_TRY(merge(&merged, &schema->fields[id], i, error));
    }
    return declare(op, &merged, error);
}

fdl_status fdl_join_alike(fdl_operator *op, const char *own, int *own_id, fdl_error *error)
{
    FDL_TRY(init_join(op, (size_t)op->inputs[0]->schema.count + 1, error));
    for (int i = 0; i < op->input_count; i++) {
        const fdl_schema *schema = &op->inputs[i]->schema;
        for (int position = 0; position < schema->count; position++) {
            const fdl_field *field = fdl_schema_at(schema, position);
            const char *name = field->column.name;
            if ((!own || strcmp(name, own) != 0) && fdl_schema_find(&op->schema, name) < 0)
                FDL_TRY(join_column(op, *field, error));
        }
    }
    if (!own)
        return FDL_OK;
    const fdl_column column = {own, FDL_INT64, .class_count = op->input_count};
    return fdl_operator_declare(op, &column, own_id, error);
}

fdl_status fdl_join_side_by_side(fdl_operator *op, fdl_error *error)
{
    size_t column_count = 0;
    for (int i = 0; i < op->input_count; i++)
        column_count += (size_t)op->inputs[i]->schema.count;
    FDL_TRY(init_join(op, column_count, error));
    for (int i = 0; i < op->input_count; i++) {
        const fdl_schema *schema = &op->inputs[i]->schema;
        for (int position = 0; position < schema->count; position++) {
            const fdl_field *field = fdl_schema_at(schema, position);
            const bool taken = fdl_schema_find(&op->schema, field->column.name) >= 0;
            if (taken && strcmp(field->column.name, "index") == 0)
                continue;
            if (taken)
                return fdl_fail(error, FDL_ERROR_USAGE,
                                "two inputs have a column '%s'; use rename or select in input %d",
                                field->column.name, i);
            op->as_join->columns[i][op->schema.count] = schema->ids[position];
            FDL_TRY(declare(op, field, error));
        }
    }
    return FDL_OK;
}

static void pass_on(fdl_sample *sample, int input)
{
    const fdl_operator *op = sample->op;
    for (int position = 0; position < op->schema.count; position++) {
        const int from = op->as_join->columns[input][position];
        if (from >= 0)
            sample->values[op->schema.ids[position]] = sample->values[from];
    }
}

fdl_status fdl_join_run_one(void *state, fdl_sample *sample, fdl_error *error)
{
    pass_on(sample, fdl_operator_input_of(sample->op, sample->ticket.source));
    return FDL_OK;
}

fdl_status fdl_join_run_all(void *state, fdl_sample *sample, fdl_error *error)
{
    for (int input = 0; input < sample->op->input_count; input++)
        pass_on(sample, input);
    return FDL_OK;
}

void fdl_join_set_order(fdl_operator *op, fdl_join_map_fn map, const fdl_sequencer *sequencer)
{
    op->last_selector = map ? op : NULL;
    for (int i = 0; i < op->input_count; i++) {
        op->last_selector = op->inputs[i]->last_selector ? op->last_selector : NULL;
        op->rereadable &= op->inputs[i]->rereadable;
    }
    if (op->last_selector)
        op->as_join->map = map;
    else
        op->as_sequencer = sequencer;
}
