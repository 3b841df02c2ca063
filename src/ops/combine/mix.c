/* Interleaves its inputs at random, by weight. A mixture says which input gives each output. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "ops/combine/interleave.h"

typedef struct mix {
    fdl_interleaving interleaving;
    fdl_list weights;

    /* The mixture's shares, `given` and `since` lie in one array, which a saved state stores. The
     * last two are 0 unless a run was resumed with new weights. */
    fdl_mixture mixture;
    int64_t *given; /* how many outputs each input gave before output `*since` */
    int64_t *since; /* the first output for which the present shares hold */
} mix;

static fdl_mixture mixture_of(const fdl_operator *op)
{
    fdl_mixture mixture = ((const mix *)op->state)->mixture;
    mixture.key = fdl_interleave_key(op);
    return mixture;
}

static fdl_status pick(const fdl_operator *op, int64_t output, void *cache, fdl_mixed *picked,
                       fdl_error *error)
{
    const mix *self = op->state;
    const fdl_mixture mixture = mixture_of(op);
    *picked = fdl_mixture_find(&mixture, FDL_MAX(output - *self->since, 0), cache);
    picked->turn = fdl_multiply_add(1, picked->turn, self->given[picked->input]);
    return FDL_OK;
}

static fdl_status restore(fdl_operator *op, const int64_t *saved, const fdl_lookup *next,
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
    if (op->last_selector && !next)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "its weights can change on resuming only if one strided partition comes "
                        "after it, and nothing else there chooses or orders samples");
    if (op->last_selector) {
        const int64_t since =
            FDL_MAX(fdl_interleave_output(op, next->pass, next->position), *self->since);
        const fdl_mixture mixture = mixture_of(op);
        fdl_mixture_count(&mixture, FDL_MIN(since - *self->since, FDL_MAX_LENGTH), counts);
        for (int i = 0; i < op->input_count; i++)
            self->given[i] =
                FDL_MIN(fdl_multiply_add(1, self->given[i], counts[i]), FDL_MAX_LENGTH);
        *self->since = since;
    }
    memcpy(self->mixture.shares, shares, size);
    return FDL_OK;
}

static fdl_status set_shares(mix *self, fdl_operator *op, fdl_error *error)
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
    self->mixture.shares = op->as_join->saved_fields.words;
    self->given = op->as_join->saved_fields.words + count;
    self->since = self->given + count;

    for (int i = 0; i < count; i++)
        weights[i] = self->weights.count > 0 ? self->weights.floats[i] : 1;
    const double sum = fdl_mixture_weigh(&self->mixture, weights, unused);
    for (int i = 0; i < count; i++) {
        const fdl_operator *input = op->inputs[i];
        const bool known = op->length > 0 && input->length > 0;
        op->as_join->input_uses[i].never_read = unused[i];
        op->as_join->input_uses[i].passes =
            known ? weights[i] * ((double)op->length / (double)input->length / sum) : 0;
    }
    return sum > 0 ? FDL_OK : fdl_fail(error, FDL_ERROR_USAGE, "all weights are 0");
}

static fdl_status open_mix(void *state, fdl_operator *op, fdl_error *error)
{
    mix *self = state;
    self->interleaving.pick = pick;
    self->mixture.input_count = op->input_count;
    op->as_join->cache_size = fdl_mixture_cache_size(&self->mixture);
    FDL_TRY(fdl_interleave_open(&self->interleaving, op, true, error));
    FDL_TRY(set_shares(self, op, error));

    fdl_text identity;
    fdl_text_set(&identity, "mix inputs=%d count=%" PRId64, op->input_count,
                 self->interleaving.count);
    return fdl_operator_identify(op, identity.chars, error);
}

const fdl_descriptor fdl_mix_op = {
    .name = "mix",
    .help = "Draws each sample from one of its inputs, in proportion to their weights. Each input "
            "starts a new pass whenever it runs out, and goes on from one epoch to the next. The "
            "new column `source` says which it was.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_RANDOM | FDL_PICKS_ONE_INPUT | FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_INPUTS_PARAM(FDL_MAX_OPERATORS)},
            {FDL_PARAM(mix, weights, FLOAT), .max_count = INT_MAX, .max = 1e18,
             .help = "One for each input. By default they are equal."},
            {FDL_INTERLEAVE_COUNT_PARAM},
            {0},
        },
    .state_size = sizeof(mix),
    .open = open_mix,
    .run = fdl_interleave_run,
};
