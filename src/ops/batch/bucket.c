#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/batch/batch.h"
#include "shard/operators/order.h"

enum {
    MAX_BOUNDARIES = 1024,
};

/* The samples that wait for one batch, in the order in which they came. */
typedef struct pile {
    void **items;
    int64_t count, capacity;
    int64_t longest, newest; /* lengths */
    int64_t released;        /* from the front; they are removed before the next move */
} pile;

typedef struct bucket {
    fdl_batching batching;
    int column;
    fdl_list boundaries, size;
    int64_t tokens;

    int position; /* of the column in the input */
    int axis;     /* that is its length */
    pile *piles;  /* one more than there are boundaries */
} bucket;

static bool adopt(fdl_operator *op, void *item, int64_t length)
{
    const bucket *self = op->state;
    int index = 0;
    while (index < self->boundaries.count && length > self->boundaries.ints[index])
        index++;
    pile *own = &self->piles[index];
    if (own->count == own->capacity) {
        void **items = reallocarray(own->items, (size_t)(2 * own->count + 16), sizeof *items);
        if (!items)
            return false;
        own->items = items;
        own->capacity = 2 * own->count + 16;
    }
    own->items[own->count++] = item;
    own->newest = length;
    own->longest = FDL_MAX(own->longest, length);
    return true;
}

/* How many of a pile's samples make a full batch; 0 if it has room yet. */
static int64_t full_batch(const bucket *self, int index)
{
    const pile *own = &self->piles[index];
    const int64_t padded = FDL_ROUND_UP(FDL_MAX(own->longest, 1), self->batching.multiple);
    if (self->tokens > 0 && own->count > self->tokens / padded)
        return FDL_MAX(own->count - 1, 1);
    if (self->tokens > 0 && own->count == self->tokens / padded)
        return own->count;
    return self->size.count > 0 && own->count >= self->size.ints[index % self->size.count]
               ? own->count
               : 0;
}

/* A batch leaves at most the newest sample behind. */
static void remove_released(pile *own)
{
    if (own->released == 0)
        return;
    own->items[0] = own->items[own->count - 1];
    own->count -= own->released;
    own->released = 0;
    own->longest = own->count > 0 ? own->newest : 0;
}

static bool find_batch(const bucket *self, bool ended, fdl_move *move)
{
    for (int i = 0; i <= self->boundaries.count; i++)
        remove_released(&self->piles[i]);
    for (int i = 0; i <= self->boundaries.count; i++) {
        pile *own = &self->piles[i];
        const int64_t full = full_batch(self, i);
        own->released = full > 0 ? full : ended ? own->count : 0;
        if (own->released == 0)
            continue;
        const fdl_action action = full == 0 && self->batching.drop_last ? FDL_DISCARD : FDL_RELEASE;
        *move = (fdl_move){action, .held = own->items, .held_count = own->released};
        return true;
    }
    return false;
}

static fdl_status next_move(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    const bucket *self = op->state;
    const fdl_input_cursor *input = flow->inputs;
    const bool ended = input->pass > flow->pass;
    if (find_batch(self, ended, move))
        return FDL_OK;
    if (ended)
        move->action = FDL_END_PASS;
    else if (input->next == FDL_ITEM_NEXT && input->values)
        *move = (fdl_move){FDL_HOLD, .tag = input->values[self->position].tensor.shape[self->axis]};
    else
        move->action = input->next == FDL_NOTHING_YET ? FDL_WAIT : FDL_REPORT;
    return FDL_OK;
}

static fdl_status check_params(const bucket *self, fdl_error *error)
{
    for (int i = 1; i < self->boundaries.count; i++) {
        if (self->boundaries.ints[i] <= self->boundaries.ints[i - 1])
            return fdl_fail(error, FDL_ERROR_USAGE, "the boundaries must rise");
    }
    if (self->size.count == 0 && self->tokens == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it needs size or tokens");
    if (self->size.count > 1 && self->size.count != self->boundaries.count + 1)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "size takes one value, or one for each of the %d buckets",
                        self->boundaries.count + 1);
    return FDL_OK;
}

/* Of several lengths, such as an image's, it goes by the first. */
static fdl_status choose_axis(bucket *self, const fdl_field *field, fdl_error *error)
{
    fdl_length_axes lengths;
    FDL_TRY(fdl_axes_find(&self->batching.axis, field, true, &lengths, error));
    if (lengths.basis == FDL_LENGTHS_UNKNOWN || lengths.axes == 0) {
        if (fdl_column_varying(&field->column) > 1)
            return fdl_axes_fail_unknown(&field->column, "to go by", error);
        lengths.axes = fdl_axes_varying(&field->column);
    }
    self->axis = lengths.axes ? __builtin_ctz(lengths.axes) : 0;
    return FDL_OK;
}

static fdl_status open_bucket(void *state, fdl_operator *op, fdl_error *error)
{
    bucket *self = state;
    FDL_TRY(check_params(self, error));
    FDL_TRY(fdl_order_require_no_units(op, error));
    const fdl_column *column = fdl_operator_column(op, self->column);
    if (column->ndim == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, which has no length",
                        column->name, fdl_column_type_text(column).text);
    FDL_TRY(choose_axis(self, &op->schema.fields[self->column], error));
    self->position = fdl_schema_position(&op->schema, self->column);
    self->piles = fdl_arena_zeroed(&op->arena, (size_t)self->boundaries.count + 1, sizeof(pile));
    if (!self->piles)
        return fdl_fail_memory(error);

    static const fdl_sequencer sequencer = {next_move, adopt};
    op->as_sequencer = &sequencer;
    op->flags |= FDL_STATE_BY_RANK;
    FDL_TRY(fdl_batching_open(&self->batching, INT32_MAX, self->column, op, error));
    op->as_batcher->drop_last = false; /* it tells full batches from the rest itself */
    return fdl_operator_count_ranks(op, fdl_count_groups, error);
}

static void close_bucket(void *state)
{
    const bucket *self = state;
    for (int i = 0; self->piles && i <= self->boundaries.count; i++)
        free(self->piles[i].items);
}

const fdl_descriptor fdl_bucket_op = {
    .name = "bucket",
    .help = "Makes batches of samples that are alike in length, and pads them as `pad_batch` does. "
            "The samples that wait lie outside the memory budget.",
    .kind = FDL_TREE_OPERATOR,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(bucket, column, COLUMN), .required = true,
             .help =
                 "The column whose length decides: the axis that varies, or an image's height."},
            {FDL_PARAM(bucket, boundaries, INT), .required = true, .max_count = MAX_BOUNDARIES,
             .max = 0x1p62,
             .help = "The greatest length in each bucket. One more bucket takes the rest."},
            {FDL_PARAM(bucket, size, INT), .max_count = MAX_BOUNDARIES + 1, .min = 1, .max = 1e7,
             .help = "The most samples in a batch: one value, or one for each bucket."},
            {FDL_PARAM(bucket, tokens, INT), .min = 1, .max = 0x1p30,
             .help =
                 "The most that samples times padded length may be. A longer sample comes alone."},
            {FDL_DROP_LAST_PARAM,
             .help = "Whether to drop what is left in the buckets when an epoch ends."},
            {FDL_PAD_VALUE_PARAM},
            {FDL_PAD_MULTIPLE_PARAM},
            {FDL_PAD_AXIS_PARAM},
            {0},
        },
    .state_size = sizeof(bucket),
    .open = open_bucket,
    .close = close_bucket,
};
