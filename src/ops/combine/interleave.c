#include "ops/combine/interleave.h"

#include "core/error.h"
#include "core/sample.h"
#include "shard/operators/order.h"

static fdl_status map_position(const fdl_operator *op, fdl_lookup *lookup, void *cache,
                               fdl_error *error)
{
    const int64_t output = fdl_interleave_output(op, lookup->pass, lookup->position);
    if (output > FDL_MAX_LENGTH) {
        lookup->position = output; /* for the resolver to refuse */
        return FDL_OK;
    }
    fdl_mixed picked;
    FDL_TRY(op->as_join->interleaving->pick(op, output, cache, &picked, error));
    const int64_t length = op->inputs[picked.input]->length;
    lookup->input = picked.input;
    lookup->pass = length == FDL_ENDLESS ? 0 : picked.turn / length;
    lookup->position = length == FDL_ENDLESS ? picked.turn : picked.turn % length;
    return FDL_OK;
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    if (op->length != FDL_ENDLESS && stream->position >= op->length) {
        decision->action = FDL_END_PASS;
        return FDL_OK;
    }
    const fdl_interleaving *self = op->as_join->interleaving;
    const int64_t output = fdl_interleave_output(op, stream->pass, stream->position);
    fdl_mixed picked;
    FDL_TRY(self->pick(op, FDL_MIN(output, FDL_MAX_LENGTH), self->stream_cache, &picked, error));
    *decision = (fdl_stream_decision){FDL_FORWARD, picked.input};
    return FDL_OK;
}

fdl_status fdl_interleave_run(void *state, fdl_sample *sample, fdl_error *error)
{
    const fdl_operator *op = sample->op;
    int64_t *source = fdl_sample_write(sample, op->as_join->interleaving->source_column, NULL);
    if (source)
        *source = fdl_operator_input_of(op, sample->ticket.source);
    return fdl_join_run_one(state, sample, error);
}

/* By default, an epoch is as long as all inputs together are on rank 0, which has most samples. */
static int64_t count_outputs(const fdl_operator *op, int rank)
{
    if (op->as_join->interleaving->count > 0)
        return op->as_join->interleaving->count;
    int64_t sum = 0;
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i]->length < 0)
            return FDL_ENDLESS;
        if (__builtin_add_overflow(sum, op->inputs[i]->lengths[0], &sum))
            return INT64_MAX;
    }
    return sum;
}

fdl_status fdl_interleave_open(fdl_interleaving *self, fdl_operator *op, bool gives_turns,
                               fdl_error *error)
{
    op->as_join->interleaving = self;
    FDL_TRY(fdl_order_require_no_units(op, error));
    FDL_TRY(fdl_join_alike(op, "source", &self->source_column, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_outputs, error));
    static const fdl_sequencer sequencer = {decide, .cycles = true};
    fdl_join_set_order(op, gives_turns ? map_position : NULL, &sequencer);
    op->as_selector->repeats = true;
    if (op->last_selector)
        return FDL_OK;
    self->stream_cache = fdl_arena_zeroed(&op->arena, 1, op->as_join->cache_size);
    return self->stream_cache ? FDL_OK : fdl_fail_memory(error);
}
