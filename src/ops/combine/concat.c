#include "core/base.h"
#include "core/error.h"
#include "ops/combine/join.h"
#include "shard/operators/order.h"

typedef struct concat {
    int64_t inputs;
    int64_t *ends; /* of each input, with random access */
} concat;

static fdl_status map_position(const fdl_operator *op, fdl_lookup *lookup, void *cache,
                               fdl_error *error)
{
    const int64_t *ends = ((const concat *)op->state)->ends;
    lookup->input = (int)fdl_find_end(ends, op->input_count, lookup->position);
    lookup->position -= lookup->input > 0 ? ends[lookup->input - 1] : 0;
    return FDL_OK;
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    while (decision->input < op->input_count && stream->inputs[decision->input].pass > stream->pass)
        decision->input++;
    decision->action = decision->input < op->input_count ? FDL_FORWARD : FDL_END_PASS;
    return FDL_OK;
}

static int64_t count_concat(const fdl_operator *op, int rank)
{
    int64_t sum = 0;
    for (int i = 0; i < op->input_count; i++) {
        const int64_t length = op->inputs[i]->lengths[rank];
        if (length == FDL_VARIES)
            return FDL_VARIES;
        if (__builtin_add_overflow(sum, length, &sum))
            return INT64_MAX;
    }
    return sum;
}

/* The shards of all inputs follow one another, unless an input has mixed its shards. */
static fdl_status join_shards(fdl_operator *op, fdl_error *error)
{
    int64_t count = 0;
    for (int i = 0; i < op->input_count; i++) {
        if (!op->inputs[i]->last_selector->as_selector->shard_ends)
            return FDL_OK;
        count += op->inputs[i]->last_selector->as_selector->shard_count;
    }
    int64_t *ends = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof *ends), before = 0;
    if (!ends)
        return fdl_fail_memory(error);
    op->as_selector->shard_ends = ends;
    op->as_selector->shard_count = count;
    for (int i = 0; i < op->input_count; before += op->inputs[i++]->length) {
        const fdl_selector *input = op->inputs[i]->last_selector->as_selector;
        for (int64_t shard = 0; shard < input->shard_count; shard++)
            *ends++ = before + input->shard_ends[shard];
    }
    return FDL_OK;
}

static fdl_status open_concat(void *state, fdl_operator *op, fdl_error *error)
{
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i]->length == FDL_ENDLESS)
            return fdl_fail(error, FDL_ERROR_USAGE, "input %d is endless; end it with take", i);
        if (op->inputs[i]->unit != op->unit)
            return fdl_order_require_no_units(op, error);
    }
    FDL_TRY(fdl_join_alike(op, NULL, NULL, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_concat, error));
    static const fdl_sequencer sequencer = {decide};
    fdl_join_set_order(op, map_position, &sequencer);
    if (!op->last_selector)
        return FDL_OK;

    concat *self = state;
    self->ends = fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof *self->ends);
    if (!self->ends)
        return fdl_fail_memory(error);
    for (int i = 0; i < op->input_count; i++)
        self->ends[i] = (i > 0 ? self->ends[i - 1] : 0) + op->inputs[i]->length;
    return join_shards(op, error);
}

const fdl_descriptor fdl_concat_op = {
    .name = "concat",
    .help = "Gives all of each input in turn. They have the same columns, and `index` stays the "
            "record's number in its own source.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_PICKS_ONE_INPUT | FDL_READS_ONLY_ITS_COLUMNS,
    .params = (const fdl_param[]){{FDL_INPUTS_PARAM(FDL_MAX_OPERATORS)}, {0}},
    .state_size = sizeof(concat),
    .open = open_concat,
    .run = fdl_join_run_one,
};
