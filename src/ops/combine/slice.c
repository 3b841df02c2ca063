/* take, skip and repeat, which go by position alone. They keep random access where there is any. */
#include "ops/combine/slice.h"

#include <inttypes.h>

#include "core/base.h"
#include "shard/operators/order.h"

typedef struct slice {
    int64_t count;
    bool varying;
    fdl_sequencer sequencer;
} slice;

static int64_t count_of(const fdl_operator *op)
{
    return ((const slice *)op->state)->count;
}

static bool input_is_endless(const fdl_operator *op)
{
    return op->inputs[0]->length == FDL_ENDLESS;
}

typedef struct slicing {
    int64_t (*count)(const fdl_operator *op, int rank);
    void (*route)(const fdl_operator *op, fdl_route *route);
    fdl_sequencer sequencer;
} slicing;

static fdl_status open_slice(fdl_operator *op, const slicing *how, fdl_error *error)
{
    if (!how->sequencer.cycles && count_of(op) % op->unit != 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "count must be a multiple of the %" PRId64
                        " samples that classes_per_batch keeps together",
                        op->unit);
    if (op->head) {
        fdl_order_begin(op);
        op->as_selector->route = how->route;
        op->as_selector->keeps_order = !how->sequencer.cycles && !input_is_endless(op);
    } else {
        slice *self = op->state;
        self->sequencer = how->sequencer;
        op->as_sequencer = &self->sequencer;
    }
    return fdl_operator_count_ranks(op, how->count, error);
}

static int64_t count_take(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    return length == FDL_ENDLESS ? count_of(op) : FDL_MIN(length, count_of(op));
}

static void route_take(const fdl_operator *op, fdl_route *route)
{
    if (input_is_endless(op)) {
        route->position = fdl_route_scale(route->pass, count_of(op), route->position);
        route->pass = 0;
    }
}

static fdl_status next_take(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    const int64_t ahead = input_is_endless(op) ? 0 : flow->inputs->pass - flow->pass;
    const bool done = ahead > 0 || flow->position >= count_of(op);
    move->action = ahead < 0 ? FDL_CUT : done ? FDL_END_PASS : FDL_FORWARD;
    return FDL_OK;
}

static fdl_status open_take(void *state, fdl_operator *op, fdl_error *error)
{
    op->as_selector->variation = input_is_endless(op) ? FDL_BY_PASS : FDL_FIXED;
    return open_slice(op, &(slicing){count_take, route_take, {next_take}}, error);
}

static int64_t count_skip(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    return length < 0 ? length : FDL_MAX(length - count_of(op), 0);
}

static void route_skip(const fdl_operator *op, fdl_route *route)
{
    route->position += count_of(op);
}

static fdl_status next_skip(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    const fdl_input_cursor *input = flow->inputs;
    move->action = input->pass > flow->pass      ? FDL_END_PASS
                   : input->taken < count_of(op) ? FDL_IGNORE
                                                 : FDL_FORWARD;
    return FDL_OK;
}

static fdl_status open_skip(void *state, fdl_operator *op, fdl_error *error)
{
    const slice *self = state;
    /* An endless input has one epoch, so there it only moves the start. */
    if (self->count > 0 && !self->varying && !input_is_endless(op))
        FDL_TRY(fdl_order_require_same_each_epoch(op, "the samples that this leaves out", error));
    return open_slice(op, &(slicing){count_skip, route_skip, {next_skip}}, error);
}

static int64_t count_repeat(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    if (count_of(op) == 0)
        return FDL_ENDLESS;
    return length < 0                               ? length
           : length > FDL_MAX_LENGTH / count_of(op) ? INT64_MAX
                                                    : length * count_of(op);
}

static void route_repeat(const fdl_operator *op, fdl_route *route)
{
    const int64_t length = op->as_selector->below->length;
    route->pass = fdl_route_scale(route->pass, count_of(op), route->position / length);
    route->position %= length;
}

static fdl_status next_repeat(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                              fdl_error *error)
{
    const bool done = count_of(op) > 0 && flow->inputs->pass / count_of(op) > flow->pass;
    move->action = done ? FDL_END_PASS : FDL_FORWARD;
    return FDL_OK;
}

static fdl_status open_repeat(void *state, fdl_operator *op, fdl_error *error)
{
    if (input_is_endless(op))
        return fdl_fail(error, FDL_ERROR_USAGE, "its input is endless already");
    op->as_selector->repeats = count_of(op) != 1;
    return open_slice(op,
                      &(slicing){count_repeat,
                                 route_repeat,
                                 {next_repeat, .cycles = true, .passes = count_of(op)}},
                      error);
}

bool fdl_repeats_for_ever(const fdl_operator *op)
{
    return fdl_slice_repeats(op) && count_of(op) == 0;
}

bool fdl_slice_repeats(const fdl_operator *op)
{
    return op->descriptor->open == open_repeat;
}

int64_t fdl_slice_start(const fdl_operator *op)
{
    if (op->descriptor->open == open_skip)
        return count_of(op);
    return op->descriptor->open == open_take && !input_is_endless(op) ? 0 : -1;
}

const fdl_descriptor fdl_take_op = {
    .name = "take",
    .help = "Ends each epoch after so many samples or batches. An endless input goes on from there "
            "in the next. After a shuffle, each epoch takes other samples; to hold out a "
            "validation set, use `split`.",
    .kind = FDL_TREE_OPERATOR,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(slice, count, INT), .required = true, .min = 1, .max = 0x1p62,
             .help = "The most to take."},
            {0},
        },
    .state_size = sizeof(slice),
    .open = open_take,
};

const fdl_descriptor fdl_skip_op = {
    .name = "skip",
    .help = "Leaves out the first samples or batches of each epoch. To hold out a validation set, "
            "use `split`.",
    .kind = FDL_TREE_OPERATOR,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(slice, count, INT), .required = true, .max = 0x1p61, .help = "How many."},
            {FDL_VARYING_PARAM(slice), .help = "Allows it after an order that changes each epoch, "
                                               "where it leaves out other samples each time."},
            {0},
        },
    .state_size = sizeof(slice),
    .open = open_skip,
};

const fdl_descriptor fdl_repeat_op = {
    .name = "repeat",
    .help = "Makes several passes over its input into one epoch. Each has its own order and draws.",
    .kind = FDL_TREE_OPERATOR,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(slice, count, INT), .min = 1, .max = 0x1p30,
             .help = "How many passes. By default there is no end."},
            {0},
        },
    .state_size = sizeof(slice),
    .open = open_repeat,
};
