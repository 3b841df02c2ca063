/* The outputs of all passes are numbered through, and a mixture says which input gives each. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"
#include "core/text.h"
#include "ops/combine/join.h"
#include "shard/operators/mixture.h"
#include "shard/operators/order.h"

typedef struct mix {
    int64_t inputs;
    fdl_list weights;
    int64_t count;
    int source_column;

    void *cache; /* for a mix of streams; with random access, each thread has its own */

    /* The mixture's shares and these lie side by side, as the words of a saved state. */
    fdl_mixture mixture;
    int64_t *given; /* by each input before `*since` */
    int64_t *since; /* the output from which the shares hold */
} mix;

static int64_t output_number(const fdl_operator *op, int64_t pass, int64_t position)
{
    return op->length == FDL_ENDLESS ? position : fdl_route_scale(pass, op->length, position);
}

/* The operator's random key is known only once it has opened. */
static fdl_mixture mixture_of(const fdl_operator *op)
{
    fdl_mixture mixture = ((const mix *)op->state)->mixture;
    mixture.key = fdl_hash(op->random_key.seed, op->random_key.stream);
    return mixture;
}

static fdl_mixed choose(const fdl_operator *op, int64_t output, void *cache)
{
    const mix *self = op->state;
    const fdl_mixture mixture = mixture_of(op);
    fdl_mixed chosen = fdl_mixture_find(&mixture, FDL_MAX(output - *self->since, 0), cache);
    chosen.turn = fdl_route_scale(1, chosen.turn, self->given[chosen.input]);
    return chosen;
}

static void route_mix(const fdl_operator *op, fdl_route *route)
{
    const int64_t output = output_number(op, route->pass, route->position);
    if (output > FDL_MAX_LENGTH) {
        route->position = output; /* for the router to refuse */
        return;
    }
    const fdl_mixed chosen = choose(op, output, route->cache);
    const int64_t length = op->inputs[chosen.input]->length;
    route->input = chosen.input;
    route->pass = length == FDL_ENDLESS ? 0 : chosen.turn / length;
    route->position = length == FDL_ENDLESS ? chosen.turn : chosen.turn % length;
}

static fdl_status next_move(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    const mix *self = op->state;
    const int64_t output = FDL_MIN(output_number(op, flow->pass, flow->position), FDL_MAX_LENGTH);
    if (op->length != FDL_ENDLESS && flow->position >= op->length)
        move->action = FDL_END_PASS;
    else
        *move = (fdl_move){FDL_FORWARD, choose(op, output, self->cache).input};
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
    const int64_t *shares = fdl_arena_copy(&op->arena, self->mixture.shares, size);
    int64_t *counts = fdl_arena_alloc(&op->arena, size);
    if (!shares || !counts)
        return fdl_fail_memory(error);
    memcpy(op->as_join->saved_fields.words, saved, 2 * size + sizeof(int64_t));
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
        const fdl_mixture mixture = mixture_of(op);
        fdl_mixture_count(&mixture, FDL_MIN(since - *self->since, FDL_MAX_LENGTH), counts);
        for (int i = 0; i < op->input_count; i++)
            self->given[i] = FDL_MIN(fdl_route_scale(1, self->given[i], counts[i]), FDL_MAX_LENGTH);
        *self->since = since;
    }
    memcpy(self->mixture.shares, shares, size);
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
    op->as_join->saved_fields =
        (fdl_saved_fields){fdl_arena_zeroed(&op->arena, 2 * (size_t)count + 1, sizeof(int64_t)),
                           2 * count + 1, restore};
    double *weights = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof *weights);
    bool *unused = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof *unused);
    if (!op->as_join->saved_fields.words || !weights || !unused)
        return fdl_fail_memory(error);
    self->mixture = (fdl_mixture){.input_count = count, .shares = op->as_join->saved_fields.words};
    self->given = op->as_join->saved_fields.words + count;
    self->since = self->given + count;

    for (int i = 0; i < count; i++)
        weights[i] = self->weights.count > 0 ? self->weights.floats[i] : 1;
    const double sum = fdl_mixture_weigh(&self->mixture, weights, unused);
    for (int i = 0; i < count; i++) {
        fdl_operator *input = op->inputs[i];
        const bool known = op->length > 0 && input->length > 0;
        input->planned.never_read = unused[i];
        input->report.passes =
            known ? weights[i] * ((double)op->length / (double)input->length / sum) : 0;
    }
    return sum > 0 ? FDL_OK : fdl_fail(error, FDL_ERROR_USAGE, "all weights are 0");
}

static fdl_status open_mix(void *state, fdl_operator *op, fdl_error *error)
{
    mix *self = state;
    FDL_TRY(fdl_order_require_no_units(op, error));
    FDL_TRY(fdl_join_alike(op, "source", &self->source_column, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_mix, error));
    FDL_TRY(share_out(self, op, error));
    static const fdl_sequencer sequencer = {next_move, .cycles = true};
    fdl_join_choose(op, route_mix, &sequencer);
    op->as_selector->repeats = true;
    op->as_selector->cache_size = fdl_mixture_cache_size(&self->mixture);
    if (!op->head && !(self->cache = fdl_arena_zeroed(&op->arena, 1, op->as_selector->cache_size)))
        return fdl_fail_memory(error);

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
            {FDL_INPUTS_PARAM(FDL_MAX_OPERATORS)},
            {FDL_PARAM(mix, weights, FLOAT), .max_count = INT_MAX, .max = 1e18,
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
