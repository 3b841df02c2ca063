#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"

typedef struct unbatch {
    fdl_list columns; /* those that are split; `open` fills in the default */
} unbatch;

static const char *name_at(const unbatch *self, const fdl_operator *op, int index)
{
    return fdl_operator_column(op, self->columns.columns[index])->name;
}

static fdl_status fail_unequal(const unbatch *self, const fdl_operator *op, const int indices[2],
                               const int64_t rows[2], fdl_status status, fdl_error *error)
{
    return fdl_fail(error, status,
                    "column '%s' has %" PRId64 " rows, but '%s' has %" PRId64
                    "; name the columns to split in `columns`, or drop the others with select",
                    name_at(self, op, indices[0]), rows[0], name_at(self, op, indices[1]), rows[1]);
}

static fdl_status run_unbatch(void *state, fdl_sample *sample, fdl_error *error)
{
    const unbatch *self = state;
    const int *ids = self->columns.columns;
    const int64_t rows = sample->values[ids[0]].tensor.shape[0];
    for (int i = 1; i < self->columns.count; i++) {
        const int64_t other = sample->values[ids[i]].tensor.shape[0];
        if (other != rows)
            return fail_unequal(self, sample->op, (int[]){0, i}, (int64_t[]){rows, other},
                                FDL_ERROR_DATA, error);
    }
    for (int64_t row = 0; row < rows; row++) {
        for (int i = 0; i < self->columns.count; i++) {
            /* Emitting copies the row, and sets the column back to its whole value. */
            const fdl_tensor whole = sample->values[ids[i]].tensor;
            size_t offset = (size_t)row * fdl_dtype_size(whole.dtype);
            for (int axis = 1; axis < whole.ndim; axis++)
                offset *= (size_t)whole.shape[axis];
            fdl_sample_lend(sample, ids[i], (const char *)whole.data + offset,
                            whole.ndim > 1 ? whole.shape + 1 : NULL);
        }
        if (!fdl_sample_emit(sample))
            return sample->failure;
    }
    return FDL_OK;
}

static fdl_status choose_columns_with_axes(unbatch *self, fdl_operator *op, fdl_error *error)
{
    int *ids = fdl_arena_zeroed(&op->arena, (size_t)op->schema.count, sizeof *ids);
    if (!ids)
        return fdl_fail_memory(error);
    for (int i = 0; i < op->schema.count; i++) {
        if (fdl_schema_at(&op->schema, i)->column.ndim > 0)
            ids[self->columns.count++] = op->schema.ids[i];
    }
    self->columns.columns = ids;
    if (self->columns.count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "every column is one number or one string, so there is nothing to split");
    return FDL_OK;
}

/* The operator that added the outermost batch axis to the output of `op`, or NULL. The inputs of a
 * join are batched alike, so the first stands for all. */
static const fdl_operator *find_batcher(const fdl_operator *op)
{
    for (int undone = 0; op->batched; op = op->inputs[0]) {
        if (op->as_batcher && undone-- == 0)
            return op;
        undone += op->as_expander && op->as_expander->splits_batches;
    }
    return NULL;
}

/* Whether every sample that goes into the batcher is sure to come out of `op`. The user's code may
 * change a batch's number of rows, but not if a column that is split stays as it was batched. */
static bool keeps_every_sample(const unbatch *self, const fdl_operator *op,
                               const fdl_operator *batcher)
{
    bool has_unchanged_column = false;
    for (int i = 0; i < self->columns.count; i++)
        has_unchanged_column |=
            op->inputs[0]->schema.fields[self->columns.columns[i]].writer == batcher->id;
    for (op = op->inputs[0]; op != batcher; op = op->inputs[0]) {
        if (op->identity || (fdl_operator_is_users(op) && !has_unchanged_column))
            return false;
    }
    return true;
}

static fdl_status declare_row(fdl_operator *op, int id, const fdl_operator *batcher,
                              fdl_error *error)
{
    const fdl_field whole = op->schema.fields[id];
    if (whole.writer == op->id)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is listed twice", whole.column.name);
    if (whole.column.ndim == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, which has no axis to split",
                        whole.column.name, fdl_column_type_text(&whole.column).text);
    fdl_column row = whole.column;
    memset(row.shape, 0, sizeof row.shape);
    memcpy(row.shape, whole.column.shape + 1, (size_t)--row.ndim * sizeof row.shape[0]);
    FDL_TRY(fdl_operator_declare(op, &row, NULL, error));

    fdl_field *field = &op->schema.fields[id];
    field->lengths = (fdl_length_axes){whole.lengths.basis, whole.lengths.axes >> 1};
    if (batcher && whole.writer == batcher->id && fdl_schema_has(&batcher->inputs[0]->schema, id)) {
        field->lengths = batcher->inputs[0]->schema.fields[id].lengths;
        field->planar = batcher->inputs[0]->schema.fields[id].planar;
    }
    return FDL_OK;
}

/* Declares the number of rows, if the type of any column that is split fixes it. */
static fdl_status declare_fixed_count(const unbatch *self, fdl_operator *op, fdl_error *error)
{
    const fdl_field *fields = op->inputs[0]->schema.fields;
    int64_t *count = &op->as_expander->count;
    for (int i = 0, first = -1; i < self->columns.count; i++) {
        const int64_t rows = fields[self->columns.columns[i]].column.shape[0];
        if (rows == FDL_VARIES)
            continue;
        if (first >= 0 && rows != *count)
            return fail_unequal(self, op, (int[]){first, i}, (int64_t[]){*count, rows},
                                FDL_ERROR_USAGE, error);
        first = i;
        *count = rows;
    }
    return FDL_OK;
}

static fdl_status open_unbatch(void *state, fdl_operator *op, fdl_error *error)
{
    unbatch *self = state;
    const fdl_operator *batcher = find_batcher(op->inputs[0]);
    if (self->columns.count == 0)
        FDL_TRY(choose_columns_with_axes(self, op, error));
    for (int i = 0; i < self->columns.count; i++)
        FDL_TRY(declare_row(op, self->columns.columns[i], batcher, error));
    if (batcher) {
        op->batched = batcher->inputs[0]->batched;
        op->as_expander->splits_batches = true;
        op->as_expander->undoes = keeps_every_sample(self, op, batcher) ? batcher : NULL;
    }
    return op->as_expander->undoes ? FDL_OK : declare_fixed_count(self, op, error);
}

const fdl_descriptor fdl_unbatch_op = {
    .name = "unbatch",
    .help = "Splits each batch or sample along its first axis, and makes each row a sample. The "
            "columns that are split must have equally many rows. Padding stays in the rows.",
    .kind = FDL_EXPANDER,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(unbatch, columns, COLUMN), .max_count = INT_MAX,
             .help = "The columns to split. The others are repeated in each row. By default, all "
                     "that have an axis."},
            {0},
        },
    .state_size = sizeof(unbatch),
    .open = open_unbatch,
    .run = run_unbatch,
};
