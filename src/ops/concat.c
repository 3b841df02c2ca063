#include "core/error.h"
#include "ops/join.h"
#include "shard/order.h"

static void route_concat(const fdl_operator *op, fdl_route *route)
{
    for (route->input = 0; route->position >= op->inputs[route->input]->length; route->input++)
        route->position -= op->inputs[route->input]->length;
}

static fdl_status next_move(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    while (move->input < op->input_count && flow->inlets[move->input].pass > flow->pass)
        move->input++;
    move->action = move->input < op->input_count ? FDL_FORWARD : FDL_END_PASS;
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

/* The shards of all inputs follow one another, unless one input has mixed its own. */
static fdl_status join_shards(fdl_operator *op, fdl_error *error)
{
    int64_t count = 0;
    for (int i = 0; i < op->input_count; i++) {
        if (!op->inputs[i]->head->selection.shard_ends)
            return FDL_OK;
        count += op->inputs[i]->head->selection.shard_count;
    }
    int64_t *ends = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof *ends), before = 0;
    if (!ends)
        return fdl_fail_memory(error);
    op->selection.shard_ends = ends;
    op->selection.shard_count = count;
    for (int i = 0; i < op->input_count; before += op->inputs[i++]->length) {
        const fdl_selection *input = &op->inputs[i]->head->selection;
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
    fdl_join_choose(op, route_concat, (fdl_sequencing){next_move});
    return op->head ? join_shards(op, error) : FDL_OK;
}

const fdl_descriptor fdl_concat_op = {
    .name = "concat",
    .help = "Gives all of each input in turn. They have the same columns, and `index` stays the "
            "record's number in its own source.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_PICKS_ONE_INPUT,
    .params = (const fdl_param[]){{FDL_INPUTS_PARAM}, {0}},
    .state_size = sizeof(int64_t),
    .open = open_concat,
    .run = fdl_join_run_one,
};
