#include "core/base.h"
#include "ops/combine/slice.h"
#include "shard/operators/order.h"

static int64_t count_skip(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    return length < 0 ? length : FDL_MAX(length - fdl_slice_count(op), 0);
}

static void map_position(const fdl_operator *op, fdl_lookup *lookup)
{
    lookup->position += fdl_slice_count(op);
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    const fdl_input_cursor *input = stream->inputs;
    decision->action = input->pass > stream->pass           ? FDL_END_PASS
                       : input->taken < fdl_slice_count(op) ? FDL_IGNORE
                                                            : FDL_FORWARD;
    return FDL_OK;
}

static fdl_status open_skip(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_slice *self = state;
    /* An endless input has only one epoch, so `skip` only moves its start. */
    if (self->count > 0 && !self->varying && !fdl_input_is_endless(op))
        FDL_TRY(fdl_order_require_same_each_epoch(op, "the samples that this leaves out", error));
    self->sequencer.next = decide;
    op->as_selector->is_range = true;
    op->as_selector->range_start = self->count;
    return fdl_slice_open(op, count_skip, map_position, error);
}

const fdl_descriptor fdl_skip_op = {
    .name = "skip",
    .help = "Leaves out the first samples or batches of each epoch. To hold out a validation set, "
            "use `split`.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(fdl_slice, count, INT), .required = true, .max = 0x1p61,
             .help = "How many."},
            {FDL_VARYING_PARAM(fdl_slice), .help =
                                               "Allows it after an order that changes each epoch, "
                                               "where it leaves out other samples each time."},
            {0},
        },
    .state_size = sizeof(fdl_slice),
    .open = open_skip,
};
