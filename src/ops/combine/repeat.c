#include "core/base.h"
#include "ops/combine/slice.h"

static int64_t count_repeat(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    if (fdl_slice_count(op) == 0)
        return FDL_ENDLESS;
    return length < 0                                      ? length
           : length > FDL_MAX_LENGTH / fdl_slice_count(op) ? INT64_MAX
                                                           : length * fdl_slice_count(op);
}

static void map_position(const fdl_operator *op, fdl_lookup *lookup)
{
    const int64_t length = op->as_selector->previous->length;
    lookup->pass = fdl_multiply_add(lookup->pass, fdl_slice_count(op), lookup->position / length);
    lookup->position %= length;
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    const bool done =
        fdl_slice_count(op) > 0 && stream->inputs->pass / fdl_slice_count(op) > stream->pass;
    decision->action = done ? FDL_END_PASS : FDL_FORWARD;
    return FDL_OK;
}

static fdl_status open_repeat(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_slice *self = state;
    if (fdl_input_is_endless(op))
        return fdl_fail(error, FDL_ERROR_USAGE, "its input is endless already");
    self->sequencer = (fdl_sequencer){decide, .cycles = true, .passes = self->count};
    op->as_selector->chains_passes = true;
    op->as_selector->repeats = self->count != 1;
    return fdl_slice_open(op, count_repeat, map_position, error);
}

static unsigned repeat_flags(const void *state)
{
    return ((const fdl_slice *)state)->count == 0 ? FDL_REPEATS_FOR_EVER : 0;
}

const fdl_descriptor fdl_repeat_op = {
    .name = "repeat",
    .help = "Makes several passes over its input into one epoch. Each has its own order and draws.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(fdl_slice, count, INT), .min = 1, .max = 0x1p30,
             .help = "How many passes. By default there is no end."},
            {0},
        },
    .state_size = sizeof(fdl_slice),
    .flags_for = repeat_flags,
    .open = open_repeat,
};
