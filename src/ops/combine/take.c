#include "core/base.h"
#include "ops/combine/slice.h"

static int64_t count_take(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    return length == FDL_ENDLESS ? fdl_slice_count(op) : FDL_MIN(length, fdl_slice_count(op));
}

static void map_position(const fdl_operator *op, fdl_lookup *lookup)
{
    if (fdl_input_is_endless(op)) {
        lookup->position = fdl_multiply_add(lookup->pass, fdl_slice_count(op), lookup->position);
        lookup->pass = 0;
    }
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    const int64_t ahead = fdl_input_is_endless(op) ? 0 : stream->inputs->pass - stream->pass;
    const bool done = ahead > 0 || stream->position >= fdl_slice_count(op);
    decision->action = ahead < 0 ? FDL_CUT : done ? FDL_END_PASS : FDL_FORWARD;
    return FDL_OK;
}

static fdl_status open_take(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_slice *self = state;
    self->sequencer.next = decide;
    /* Each pass goes on through an endless input from where the last pass ended. */
    op->as_selector->variation = fdl_input_is_endless(op) ? FDL_BY_PASS : FDL_FIXED;
    op->as_selector->is_range = !fdl_input_is_endless(op);
    return fdl_slice_open(op, count_take, map_position, error);
}

const fdl_descriptor fdl_take_op = {
    .name = "take",
    .help = "Ends each epoch after so many samples or batches. An endless input goes on from there "
            "in the next. After a shuffle, each epoch takes other samples; to hold out a "
            "validation set, use `split`.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(fdl_slice, count, INT), .required = true, .min = 1, .max = 0x1p62,
             .help = "The most to take."},
            {0},
        },
    .state_size = sizeof(fdl_slice),
    .open = open_take,
};
