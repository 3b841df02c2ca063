/* Each sample joins the oldest open row where it fits, or else opens a new row. A row leaves when
 * it is full, or when it is the oldest of too many.
 *
 * Where the samples of the open rows fit does not depend on the rows that have left. So a resumed
 * run restores the open rows by adding their samples again, in the order in which they came. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/sample.h"
#include "ops/batch/batching.h"
#include "ops/batch/open_rows.h"
#include "ops/batch/sequence_columns.h"
#include "shard/operators/order.h"

typedef struct packing {
    fdl_list columns, value;
    int64_t length, open_rows;

    int value_positions[FDL_MAX_SEQUENCE_COLUMNS]; /* of the columns among an item's values */
    int segment_ids, positions;
    fdl_open_rows rows;
    int64_t newest;       /* the slot of the row last added to, or -1; no other row can be full */
    fdl_open_row leaving; /* the row that the current decision merges; else it has no items */
    const fdl_stream_state *stream;
} packing;

static bool adopt(fdl_operator *op, void *item, int64_t length)
{
    packing *self = op->state;
    if (length < 1 || length > self->length) /* only a forged state holds such a sample */
        return false;
    self->newest = fdl_open_rows_add(&self->rows, item, length);
    return self->newest >= 0;
}

static fdl_stream_decision close_row(packing *self, int64_t slot)
{
    self->leaving = fdl_open_rows_close(&self->rows, slot);
    self->newest = -1;
    return (fdl_stream_decision){FDL_MERGE, .held = self->leaving.items,
                                 .held_count = self->leaving.count};
}

static int64_t length_of(const packing *self, const fdl_value *values, int column)
{
    return values[self->value_positions[column]].tensor.shape[0];
}

/* The first column that is not as long as column 0, or 0. */
static int find_unequal(const packing *self, const fdl_value *values)
{
    for (int i = 1; i < self->columns.count; i++)
        if (length_of(self, values, i) != length_of(self, values, 0))
            return i;
    return 0;
}

static bool fits(const packing *self, const fdl_value *values, int64_t free_space)
{
    return length_of(self, values, 0) <= free_space && !find_unequal(self, values);
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    packing *self = op->state;
    const fdl_input_cursor *input = stream->inputs;
    const fdl_value *next = input->next == FDL_ITEM_NEXT ? input->values : NULL;
    const bool ended = input->pass > stream->pass;
    self->stream = stream;
    self->leaving.count = 0;
    if (self->newest >= 0 && fdl_open_rows_free_space(&self->rows, self->newest) == 0)
        *decision = close_row(self, self->newest);
    else if (self->rows.count > (ended ? 0 : self->open_rows))
        *decision = close_row(self, self->rows.oldest);
    else if (ended)
        decision->action = FDL_END_PASS;
    else if (next && length_of(self, next, 0) > 0 && fits(self, next, self->length))
        *decision = (fdl_stream_decision){FDL_HOLD, .tag = length_of(self, next, 0)};
    else
        decision->action = input->next == FDL_NOTHING_YET ? FDL_WAIT : FDL_REPORT;
    return FDL_OK;
}

/* Handles a sample that joins no row: an empty one is dropped, and any other is bad. */
static fdl_status reject_sample(const packing *self, fdl_sample *sample, fdl_error *error)
{
    const int *columns = self->columns.columns;
    const int64_t length = sample->values[columns[0]].tensor.shape[0];
    for (int i = 1; i < self->columns.count; i++) {
        const int64_t other = sample->values[columns[i]].tensor.shape[0];
        if (other != length)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "column '%s' has length %" PRId64 ", but '%s' has %" PRId64,
                            fdl_operator_column(sample->op, columns[0])->name, length,
                            fdl_operator_column(sample->op, columns[i])->name, other);
    }
    if (length > 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its length is %" PRId64 ", and a row's is %" PRId64
                        "; put truncate before this",
                        length, self->length);
    fdl_sample_count(sample, 0);
    sample->dropped = true;
    return FDL_OK;
}

/* NULL for a sample that was read again on resuming, and had gone bad. */
static const fdl_value *segment(const packing *self, int64_t index)
{
    return self->stream->values_of(self->stream, self->leaving.items[index]);
}

static fdl_status write_segments(const packing *self, fdl_sample *sample, fdl_error *error)
{
    int32_t *ids = fdl_sample_write(sample, self->segment_ids, &self->length);
    int32_t *positions = fdl_sample_write(sample, self->positions, &self->length);
    if (!ids || !positions)
        return sample->failure;
    int64_t free_space = self->length;
    for (int32_t i = 0, id = 1; i < self->leaving.count; i++) {
        const fdl_value *values = segment(self, i);
        if (!values)
            continue;
        if (!fits(self, values, free_space))
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "the samples of its row had other lengths when the state was saved");
        const int32_t length = (int32_t)length_of(self, values, 0);
        for (int32_t position = 0; position < length; position++) {
            *ids++ = id;
            *positions++ = position;
        }
        free_space -= length;
        id++;
    }
    memset(ids, 0, (size_t)free_space * sizeof *ids);
    memset(positions, 0, (size_t)free_space * sizeof *positions);
    return FDL_OK;
}

static fdl_status write_column(const packing *self, fdl_sample *sample, int column)
{
    const int id = self->columns.columns[column];
    if (!fdl_sample_write(sample, id, fdl_operator_column(sample->op, id)->shape))
        return sample->failure;
    fdl_tensor rest = sample->values[id].tensor;
    const size_t token_size = fdl_token_size(&rest);
    for (int64_t i = 0; i < self->leaving.count; i++) {
        const fdl_value *values = segment(self, i);
        if (!values)
            continue;
        const fdl_tensor *part = &values[self->value_positions[column]].tensor;
        const size_t size = (size_t)part->shape[0] * token_size;
        memcpy(rest.data, part->data, size);
        rest.data = (char *)rest.data + size;
        rest.shape[0] -= part->shape[0];
    }
    fdl_tensor_fill(&rest, self->value.floats[column % self->value.count]);
    return FDL_OK;
}

static fdl_status run_packing(void *state, fdl_sample *sample, fdl_error *error)
{
    const packing *self = state;
    if (self->leaving.count == 0)
        return reject_sample(self, sample, error);
    FDL_TRY(write_segments(self, sample, error));
    for (int i = 0; i < self->columns.count; i++)
        FDL_TRY(write_column(self, sample, i));
    return FDL_OK;
}

static fdl_status declare_packed(const packing *self, fdl_operator *op, int index, fdl_error *error)
{
    fdl_column column = *fdl_operator_column(op, self->columns.columns[index]);
    FDL_TRY(fdl_padding_check(&column, self->value.floats[index % self->value.count], error));
    column.shape[0] = self->length;
    if (fdl_column_varying(&column) > 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' varies in more than its length: samples are joined along axis "
                        "0, and its type must fix the others",
                        column.name);
    return fdl_operator_declare(op, &column, NULL, error);
}

static fdl_status declare_added(const packing *self, fdl_operator *op, const char *name, int *id,
                                fdl_error *error)
{
    if (fdl_schema_find(&op->schema, name) >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it adds a column '%s'; rename the one there is",
                        name);
    return fdl_operator_declare(op, &(fdl_column){name, FDL_INT32, 1, {self->length}}, id, error);
}

static fdl_status open_packing(void *state, fdl_operator *op, fdl_error *error)
{
    packing *self = state;
    FDL_TRY(fdl_sequence_columns_check(op, &self->columns, error));
    FDL_TRY(fdl_order_require_no_units(op, error));
    if (self->value.count > 1 && self->value.count != self->columns.count)
        return fdl_fail(error, FDL_ERROR_USAGE, "value takes one number, or one for each column");
    /* The other columns describe one sample, which a row is not. */
    FDL_TRY(fdl_schema_keep(&op->schema, &op->arena, self->columns.columns, self->columns.count,
                            error));
    for (int i = 0; i < self->columns.count; i++)
        FDL_TRY(declare_packed(self, op, i, error));
    FDL_TRY(declare_added(self, op, "segment_ids", &self->segment_ids, error));
    FDL_TRY(declare_added(self, op, "positions", &self->positions, error));

    self->newest = -1;
    if (!fdl_open_rows_init(&self->rows, self->length, self->open_rows + 1, &op->arena))
        return fdl_fail_memory(error);
    op->report.counters[0].name = "empty samples left out";
    static const fdl_sequencer sequencer = {decide, adopt};
    op->as_sequencer = &sequencer;
    op->flags |= FDL_STATE_BY_RANK;
    op->rereadable = false;
    return fdl_operator_count_ranks(op, fdl_count_groups, error);
}

static fdl_status start_packing(void *state, fdl_operator *op, fdl_error *error)
{
    packing *self = state;
    for (int i = 0; i < self->columns.count; i++)
        self->value_positions[i] =
            fdl_schema_position(op->inputs[0]->planned.output, self->columns.columns[i]);
    return FDL_OK;
}

static void close_packing(void *state)
{
    fdl_open_rows_free(&((const packing *)state)->rows);
}

const fdl_descriptor fdl_pack_sequences_op = {
    .name = "pack_sequences",
    .help = "Lays whole samples end to end in rows of one length, by first fit. It adds "
            "`segment_ids`, which count a row's samples from 1 and are 0 in padding, and "
            "`positions`, which start from 0 in each sample. Other columns are dropped. A sample "
            "longer than a row is bad. The open rows lie outside the memory budget.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(packing, columns, COLUMN), .required = true,
             .max_count = FDL_MAX_SEQUENCE_COLUMNS,
             .help = "The columns to pack, which are equally long in each sample."},
            {FDL_PARAM(packing, length, INT), .required = true, .min = 1, .max = 0x1p30,
             .help = "The length of a row."},
            {FDL_PARAM(packing, open_rows, INT), .fallback = "32", .min = 1, .max = 65536,
             .help = "Rows that wait for more samples. More leave less padding."},
            {FDL_PARAM(packing, value, FLOAT), .fallback = "0",
             .max_count = FDL_MAX_SEQUENCE_COLUMNS,
             .help = "What to pad with: one value, or one for each column."},
            {0},
        },
    .state_size = sizeof(packing),
    .open = open_packing,
    .start = start_packing,
    .run = run_packing,
    .close = close_packing,
};
