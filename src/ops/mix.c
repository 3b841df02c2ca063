/* The outputs of all passes are numbered through. The first input gets a random subset of them, the
 * second a subset of the rest, and so on; so any output's input, and how many that input has given
 * before, are found at once. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"
#include "core/text.h"
#include "ops/join.h"
#include "shard/order.h"
#include "shard/subset.h"

#define WHOLE (INT64_C(1) << 40)

typedef struct mix {
    int64_t inputs;
    fdl_list weights;
    int64_t count;
    int source_column;

    /* These lie side by side, as the words of a saved state. */
    int64_t *shares; /* of WHOLE: each input's part of what those before it leave */
    int64_t *given;  /* by each input before `*since` */
    int64_t *since;  /* the output from which the shares hold */
} mix;

static int64_t output_number(const fdl_operator *op, int64_t pass, int64_t position)
{
    return op->length == FDL_ENDLESS ? position : fdl_route_scale(pass, op->length, position);
}

/* Whether output `*number` goes to this input; it becomes its number among those that go the same
 * way. `*before` gets how many went to this input before it. */
static bool goes_to(const fdl_operator *op, int input, int64_t *number, int64_t *before)
{
    const mix *self = op->state;
    const uint64_t key =
        fdl_hash(fdl_hash(op->random_key.seed, op->random_key.stream), (uint64_t)input);
    *before = *number;
    const bool chosen =
        self->shares[input] == WHOLE ||
        fdl_subset_rank(&(fdl_subset){key, self->shares[input], WHOLE}, *number, before);
    *number -= *before;
    return chosen;
}

static int choose(const fdl_operator *op, int64_t pass, int64_t position, int64_t *turn)
{
    const mix *self = op->state;
    int64_t number = FDL_MAX(output_number(op, pass, position) - *self->since, 0);
    int input = 0;
    while (!goes_to(op, input, &number, turn))
        input++;
    *turn = fdl_route_scale(1, *turn, self->given[input]);
    return input;
}

static void route_mix(const fdl_operator *op, fdl_route *route)
{
    int64_t turn = output_number(op, route->pass, route->position);
    if (turn > FDL_MAX_LENGTH) {
        route->position = turn; /* for the router to refuse */
        return;
    }
    route->input = choose(op, route->pass, route->position, &turn);
    const int64_t length = op->inputs[route->input]->length;
    route->pass = length == FDL_ENDLESS ? 0 : turn / length;
    route->position = length == FDL_ENDLESS ? turn : turn % length;
}

static fdl_status next_move(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    if (op->length != FDL_ENDLESS && flow->position >= op->length)
        move->action = FDL_END_PASS;
    else
        *move = (fdl_move){FDL_FORWARD, choose(op, flow->pass, flow->position, &(int64_t){0})};
    return FDL_OK;
}

static fdl_status run_mix(void *state, fdl_sample *sample, fdl_error *error)
{
    int64_t *source = fdl_sample_write(sample, ((const mix *)state)->source_column, NULL);
    if (source)
        *source = fdl_operator_input_of(sample->op, sample->ticket.source);
    return fdl_join_run_one(state, sample, error);
}

static fdl_status restore(fdl_operator *op, const int64_t *saved, const fdl_route *next,
                          bool new_weights, fdl_error *error)
{
    mix *self = op->state;
    const size_t size = (size_t)op->input_count * sizeof(int64_t);
    const int64_t *shares = fdl_arena_copy(&op->arena, self->shares, size);
    if (!shares)
        return fdl_fail_memory(error);
    memcpy(op->memo.words, saved, 2 * size + sizeof(int64_t));
    if (memcmp(shares, saved, size) == 0)
        return FDL_OK;
    if (!new_weights)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the state was saved with other weights; to change them, resume with "
                        "--new-weights, or the option new_weights");
    if (op->head && !next)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "its weights can change on resuming only if one strided partition comes "
                        "after it, and nothing else there chooses or orders samples");
    if (op->head) {
        const int64_t since = FDL_MAX(output_number(op, next->pass, next->position), *self->since);
        int64_t number = since - *self->since, before = 0;
        for (int i = 0; i < op->input_count; i++) {
            self->shares[i] = FDL_MIN(self->shares[i], WHOLE);
            goes_to(op, i, &number, &before);
            self->given[i] = FDL_MIN(fdl_route_scale(1, self->given[i], before), FDL_MAX_LENGTH);
        }
        *self->since = since;
    }
    memcpy(self->shares, shares, size);
    return FDL_OK;
}

/* By default, one epoch is as long as all inputs together, on the rank that has most. */
static int64_t count_mix(const fdl_operator *op, int rank)
{
    int64_t sum = ((const mix *)op->state)->count;
    for (int i = 0; ((const mix *)op->state)->count == 0 && i < op->input_count; i++) {
        if (op->inputs[i]->length < 0)
            return FDL_ENDLESS;
        if (__builtin_add_overflow(sum, op->inputs[i]->lengths[0], &sum))
            return INT64_MAX;
    }
    return sum;
}

static fdl_status share_out(mix *self, fdl_operator *op, fdl_error *error)
{
    const int count = op->input_count;
    if (self->weights.count > 0 && self->weights.count != count)
        return fdl_fail(error, FDL_ERROR_USAGE, "it has %d inputs, but %d weights", count,
                        self->weights.count);
    op->memo = (fdl_memo){fdl_arena_zeroed(&op->arena, 2 * (size_t)count + 1, sizeof(int64_t)),
                          2 * count + 1, restore};
    if (!op->memo.words)
        return fdl_fail_memory(error);
    self->shares = op->memo.words;
    self->given = self->shares + count;
    self->since = self->given + count;

    double rest = 0;
    for (int i = count; i-- > 0;) {
        const double weight = self->weights.count > 0 ? self->weights.floats[i] : 1;
        rest += weight;
        self->shares[i] = rest > 0 ? llround(weight / rest * (double)WHOLE) : WHOLE;
        op->inputs[i]->passes = weight;
    }
    bool all_taken = false;
    for (int i = 0; i < count; i++) {
        fdl_operator *input = op->inputs[i];
        input->unread = all_taken || self->shares[i] == 0;
        all_taken |= self->shares[i] == WHOLE;
        const bool known = op->length > 0 && input->length > 0;
        input->passes *= known ? (double)op->length / (double)input->length / rest : 0;
    }
    return rest > 0 ? FDL_OK : fdl_fail(error, FDL_ERROR_USAGE, "all weights are 0");
}

static fdl_status open_mix(void *state, fdl_operator *op, fdl_error *error)
{
    mix *self = state;
    FDL_TRY(fdl_order_require_no_units(op, error));
    FDL_TRY(fdl_join_alike(op, "source", &self->source_column, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_mix, error));
    FDL_TRY(share_out(self, op, error));
    fdl_join_choose(op, route_mix, (fdl_sequencing){next_move, .cycles = true});
    op->selection.repeats = true;

    fdl_text identity;
    fdl_text_set(&identity, "mix inputs=%d count=%" PRId64, op->input_count, self->count);
    return fdl_operator_identify(op, identity.chars, error);
}

const fdl_descriptor fdl_mix_op = {
    .name = "mix",
    .help = "Draws each sample from one of its inputs, in proportion to their weights. Each input "
            "starts a new pass whenever it runs out, and goes on from one epoch to the next. The "
            "new column `source` says which it was.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_RANDOM | FDL_PICKS_ONE_INPUT,
    .params =
        (const fdl_param[]){
            {FDL_INPUTS_PARAM},
            {FDL_PARAM(mix, weights, FLOAT), .max_count = 255, .max = 1e18,
             .help = "One for each input. By default they are equal."},
            {FDL_PARAM(mix, count, INT), .min = 1, .max = 0x1p62,
             .help = "Samples in an epoch. By default, as many as the inputs have together, or no "
                     "end if that is unknown."},
            {0},
        },
    .state_size = sizeof(mix),
    .open = open_mix,
    .run = run_mix,
};
