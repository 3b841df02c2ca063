#include <inttypes.h>

#include "core/base.h"
#include "ops/join.h"
#include "shard/order.h"

#define ADVICE "; shorten one with take, or make the shorter endless with repeat"

static void route_zip(const fdl_operator *op, fdl_route *route)
{
    route->input = FDL_ALL_INPUTS;
}

static fdl_status next_move(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    int ended = -1, going = -1;
    for (int i = 0; i < op->input_count; i++) {
        const fdl_inlet *input = &flow->inlets[i];
        const bool endless = op->inputs[i]->length == FDL_ENDLESS;
        if (!endless && input->pass > flow->pass) {
            ended = i;
        } else if (input->next != FDL_ITEM_NEXT) {
            *move = (fdl_move){input->next == FDL_END_NEXT ? FDL_IGNORE : FDL_WAIT, i};
            return FDL_OK;
        } else if (!endless) {
            going = i;
        }
    }
    if (ended >= 0 && going >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "input %d ended after %" PRId64 ", but input %d goes on" ADVICE, ended,
                        flow->position, going);
    move->action = ended >= 0 ? FDL_END_PASS : FDL_ZIP;
    return FDL_OK;
}

/* A known length says most, and an endless one least. */
static int64_t count_zip(const fdl_operator *op, int rank)
{
    int64_t length = FDL_ENDLESS;
    for (int i = 0; i < op->input_count; i++)
        length = FDL_MAX(length, op->inputs[i]->lengths[rank]);
    return length;
}

static fdl_status open_zip(void *state, fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_join_side_by_side(op, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_zip, error));
    fdl_join_choose(op, route_zip, (fdl_sequencing){next_move, .lockstep = true});
    op->rereadable = op->head != NULL;
    for (int i = 0; i < op->input_count; i++) {
        const fdl_operator *input = op->inputs[i];
        for (int rank = 0; rank < op->run->world && input->length >= 0; rank++) {
            if (input->lengths[rank] != op->lengths[rank])
                return fdl_fail(error, FDL_ERROR_USAGE,
                                "input %d has %" PRId64
                                " in a pass, but another has %" PRId64 ADVICE,
                                i, input->lengths[rank], op->lengths[rank]);
        }
        if (input->unit > 1 && op->unit > 1 && input->unit != op->unit)
            return fdl_order_require_no_units(op, error);
        op->unit = FDL_MAX(op->unit, input->unit);
        if (input->length == FDL_ENDLESS)
            op->selection.variation = FDL_BY_PASS;
    }
    return op->length > 0 && op->length % op->unit != 0 ? fdl_order_require_no_units(op, error)
                                                        : FDL_OK;
}

const fdl_descriptor fdl_zip_op = {
    .name = "zip",
    .help = "Makes each sample of one from every input, with all their columns. `index` is the "
            "first input's. The inputs are equally long, or endless.",
    .kind = FDL_TREE_OPERATOR,
    .params = (const fdl_param[]){{FDL_INPUTS_PARAM}, {0}},
    .state_size = sizeof(int64_t),
    .open = open_zip,
    .run = fdl_join_run_all,
};
