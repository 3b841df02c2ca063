#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"

typedef struct unbatch {
    fdl_list columns; /* those that are split; `open` completes the list */
    /* By column id, if padding is removed: the id of the column that has its lengths, or 0. */
    int *lengths_of;
} unbatch;

static const char *name_at(const unbatch *self, const fdl_operator *op, int index)
{
    return fdl_operator_column(op->inputs[0], self->columns.columns[index])->name;
}

static fdl_status fail_unequal(const unbatch *self, const fdl_operator *op, const int indices[2],
                               const int64_t rows[2], fdl_status status, fdl_error *error)
{
    return fdl_fail(error, status,
                    "column '%s' has %" PRId64 " rows, but '%s' has %" PRId64
                    "; name the columns to split in `columns`, or drop the others with select",
                    name_at(self, op, indices[0]), rows[0], name_at(self, op, indices[1]), rows[1]);
}

/* Copies the corner of `shape` out of an array of `padded_shape`. Returns the end of the copy. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the axes */
static char *crop(char *to, const int64_t *shape, const char *from, const int64_t *padded_shape,
                  int ndim, size_t size)
{
    if (ndim == 1)
        return mempcpy(to, from, (size_t)shape[0] * size);
    size_t stride = size;
    for (int axis = 1; axis < ndim; axis++)
        stride *= (size_t)padded_shape[axis];
    for (int64_t i = 0; i < shape[0]; i++)
        to = crop(to, shape + 1, from + (size_t)i * stride, padded_shape + 1, ndim - 1, size);
    return to;
}

/* Emitting copies the row, and sets the column back to its whole value. */
static void lend_row(const unbatch *self, fdl_sample *sample, int id, int64_t row)
{
    const fdl_tensor whole = sample->values[id].tensor;
    const int ndim = whole.ndim - 1;
    size_t size = fdl_dtype_size(whole.dtype);
    int64_t shape[FDL_MAX_DIMS];
    for (int axis = 0; axis < ndim; axis++)
        size *= (size_t)(shape[axis] = whole.shape[axis + 1]);
    const char *data = (const char *)whole.data + (size_t)row * size;
    if (self->lengths_of[id]) {
        const fdl_column *column = fdl_operator_column(sample->op, id);
        const int64_t *length = sample->values[self->lengths_of[id]].tensor.data;
        length += row * fdl_column_varying(column);
        for (int axis = 0; axis < ndim; axis++)
            shape[axis] = column->shape[axis] == FDL_VARIES ? *length++ : shape[axis];
        char *copy = ndim > 1 && size > 0 ? fdl_sample_scratch(sample, size) : NULL;
        if (copy)
            crop(copy, shape, data, whole.shape + 1, ndim, fdl_dtype_size(whole.dtype));
        data = copy ? copy : data;
    }
    fdl_sample_lend(sample, id, data, ndim > 0 ? shape : NULL);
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
            if (fdl_schema_has(&sample->op->schema, ids[i])) /* it is not a column of lengths */
                lend_row(self, sample, ids[i], row);
        }
        if (!fdl_sample_emit(sample))
            return sample->failure;
    }
    return FDL_OK;
}

static bool is_split(const unbatch *self, int id)
{
    for (int i = 0; i < self->columns.count; i++) {
        if (self->columns.columns[i] == id)
            return true;
    }
    return false;
}

static bool is_as_batched(const fdl_operator *op, int id, const fdl_operator *batcher)
{
    const fdl_schema *columns = &op->inputs[0]->schema;
    return batcher && fdl_schema_has(columns, id) && columns->fields[id].writer == batcher->id;
}

/* Finds the lengths that the batcher wrote for each column that it padded. They follow its other
 * columns, so none has the id 0. */
static void find_lengths(const unbatch *self, const fdl_operator *op, const fdl_operator *batcher)
{
    const fdl_schema *rows = &batcher->inputs[0]->schema;
    for (int i = 0, next = rows->count; i < rows->count; i++) {
        if (!fdl_batcher_pads(batcher->as_batcher, fdl_schema_at(rows, i)))
            continue;
        const int lengths = batcher->schema.ids[next++];
        if (is_as_batched(op, lengths, batcher) && fdl_schema_has(&op->schema, rows->ids[i]))
            self->lengths_of[rows->ids[i]] = lengths;
    }
}

/* By default, every column that has an axis is split. A batch's `index`, and the lengths of a
 * column that is split, describe single rows, so they are split even if they are not named. */
static fdl_status complete_columns(unbatch *self, fdl_operator *op, const fdl_operator *batcher,
                                   fdl_error *error)
{
    const fdl_list named = self->columns;
    int *ids = fdl_arena_zeroed(&op->arena, 2 * (size_t)named.count + (size_t)op->schema.count,
                                sizeof *ids);
    self->lengths_of = fdl_arena_zeroed(&op->arena, (size_t)op->schema.id_count, sizeof(int));
    if (!ids || !self->lengths_of)
        return fdl_fail_memory(error);
    if (batcher)
        find_lengths(self, op, batcher);
    self->columns.columns = ids;
    for (int i = 0; i < named.count; i++)
        ids[i] = named.columns[i];
    for (int i = 0; i < named.count; i++) {
        if (self->lengths_of[ids[i]] && !is_split(self, self->lengths_of[ids[i]]))
            ids[self->columns.count++] = self->lengths_of[ids[i]];
    }
    const int index = fdl_schema_find(&op->schema, "index");
    if (named.count > 0 && batcher && index >= 0 && op->schema.fields[index].column.ndim > 0 &&
        !is_split(self, index))
        ids[self->columns.count++] = index;
    for (int i = 0; named.count == 0 && i < op->schema.count; i++) {
        if (fdl_schema_at(&op->schema, i)->column.ndim > 0)
            ids[self->columns.count++] = op->schema.ids[i];
    }
    if (self->columns.count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "every column is one number or one string, so there is nothing to split");
    return FDL_OK;
}

/* The rows lose their padding, and so their columns of lengths, only if no column that is split was
 * written after batching. Such a column might have to keep the shape of a padded one. */
static fdl_status plan_unpadding(const unbatch *self, fdl_operator *op, bool all_as_batched,
                                 fdl_error *error)
{
    int *kept = fdl_arena_zeroed(&op->arena, (size_t)op->schema.count, sizeof *kept), count = 0;
    bool *is_lengths = fdl_arena_zeroed(&op->arena, (size_t)op->schema.id_count, sizeof(bool));
    if (!kept || !is_lengths)
        return fdl_fail_memory(error);
    for (int id = 0; id < op->schema.id_count; id++) {
        if (self->lengths_of[id] && all_as_batched && is_split(self, id))
            is_lengths[self->lengths_of[id]] = true;
        else
            self->lengths_of[id] = 0;
    }
    for (int i = 0; i < op->schema.count; i++) {
        if (!is_lengths[op->schema.ids[i]])
            kept[count++] = op->schema.ids[i];
    }
    return fdl_schema_keep(&op->schema, &op->arena, kept, count, error);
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

/* Says what is known of the rows. The user's code may change their number or their order, but not
 * if a column that is split stays as it was batched. */
static void describe_rows(fdl_operator *op, const fdl_operator *batcher, bool has_unchanged_column)
{
    bool same_rows = true, same_batches = true;
    for (const fdl_operator *other = op->inputs[0]; other != batcher; other = other->inputs[0]) {
        same_rows &= has_unchanged_column || !fdl_operator_is_users(other);
        same_batches &= !other->identity;
    }
    op->batched = batcher->inputs[0]->batched;
    *op->as_expander = (fdl_expander){.splits_batches = true,
                                      .restores_rows = same_rows,
                                      .undone_batcher = same_rows && same_batches ? batcher : NULL};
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
    FDL_TRY(complete_columns(self, op, batcher, error));
    int unchanged = 0;
    for (int i = 0; i < self->columns.count; i++)
        unchanged += is_as_batched(op, self->columns.columns[i], batcher);
    FDL_TRY(plan_unpadding(self, op, unchanged == self->columns.count, error));
    for (int i = 0; i < self->columns.count; i++) {
        if (fdl_schema_has(&op->schema, self->columns.columns[i]))
            FDL_TRY(declare_row(op, self->columns.columns[i], batcher, error));
    }
    if (batcher)
        describe_rows(op, batcher, unchanged > 0);
    return op->as_expander->undone_batcher ? FDL_OK : declare_fixed_count(self, op, error);
}

const fdl_descriptor fdl_unbatch_op = {
    .name = "unbatch",
    .help = "Splits each batch or sample along its first axis, and makes each row a sample. The "
            "columns that are split must have equally many rows. Rows of a padded batch lose their "
            "padding, unless a column was written after batching.",
    .kind = FDL_EXPANDER,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(unbatch, columns, COLUMN), .max_count = INT_MAX,
             .help = "The columns to split. A batch's `index` is always split. The others are "
                     "repeated in each row. By default, all "
                     "that have an axis."},
            {0},
        },
    .state_size = sizeof(unbatch),
    .open = open_unbatch,
    .run = run_unbatch,
};
