/* Runs a user's join as `mix` runs, with the user's functions in place of the mixture. */
#include <inttypes.h>

#include "core/error.h"
#include "ops/adapter.h"
#include "ops/combine/interleave.h"

enum {
    CHECKED_OUTPUTS = 4096,
};

typedef struct join_adapter {
    fdl_interleaving interleaving;
    int64_t *input_lengths; /* on rank 0, so that all ranks pick alike */
} join_adapter;

static fdl_status pick(const fdl_operator *op, int64_t number, void *cache, fdl_mixed *picked,
                       fdl_error *error)
{
    const join_adapter *self = fdl_adapter_state(op);
    const fdl_join_functions *functions = &fdl_adapter_given(op)->join;
    const double random = fdl_bits_uniform(fdl_hash(fdl_interleave_key(op), (uint64_t)number));
    const fdl_join_output output = {number, random, op->length, op->input_count,
                                    self->input_lengths};
    *picked = (fdl_mixed){functions->pick(op->state, &output)};
    if (picked->input < 0 || picked->input >= op->input_count)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "`pick` gave %d for output %" PRId64 ", but the inputs are 0 to %d",
                        picked->input, number, op->input_count - 1);
    picked->turn = functions->turn ? functions->turn(op->state, &output, picked->input) : 0;
    if (picked->turn < 0 || picked->turn > number)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "`turn` gave %" PRId64 " for output %" PRId64
                        ", which cannot be a count of earlier outputs",
                        picked->turn, number);
    return FDL_OK;
}

static fdl_status open_join(void *state, fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_adapter_open_given(op, error));
    join_adapter *self = fdl_adapter_state(op);
    self->input_lengths = fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof(int64_t));
    if (!self->input_lengths)
        return fdl_fail_memory(error);
    for (int i = 0; i < op->input_count; i++)
        self->input_lengths[i] = op->inputs[i]->lengths[0];
    self->interleaving.pick = pick;
    const bool gives_turns = fdl_adapter_given(op)->join.turn != NULL;
    FDL_TRY(fdl_interleave_open(&self->interleaving, op, gives_turns, error));
    /* Partitioned inputs may differ in length between ranks, and then start over at other times. */
    if (op->partitioned && !op->last_selector)
        op->flags |= FDL_STATE_BY_RANK;
    return FDL_OK;
}

/* A wrong turn would silently repeat or leave out samples, so the first turns are counted here. */
static fdl_status check_turns(fdl_operator *op, fdl_error *error)
{
    int64_t *counts = fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof *counts);
    if (!counts)
        return fdl_fail_memory(error);
    for (int64_t number = 0; number < CHECKED_OUTPUTS && number != op->length; number++) {
        fdl_mixed picked;
        FDL_TRY(pick(op, number, NULL, &picked, error));
        if (picked.turn != counts[picked.input])
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "`turn` gave %" PRId64 " for output %" PRId64
                            ", but `pick` gives input %d for %" PRId64 " of the earlier outputs",
                            picked.turn, number, picked.input, counts[picked.input]);
        counts[picked.input]++;
    }
    return FDL_OK;
}

static fdl_status start_join(void *state, fdl_operator *op, fdl_error *error)
{
    const fdl_descriptor *given = fdl_adapter_given(op);
    if (given->start)
        FDL_TRY(given->start(state, op, error));
    return given->join.turn ? check_turns(op, error) : FDL_OK;
}

/* It counts as random even if `pick` is not, because each epoch gets other samples. */
const fdl_descriptor fdl_join_adapter = {
    .name = "join",
    .flags = FDL_RANDOM | FDL_PICKS_ONE_INPUT | FDL_READS_ONLY_ITS_COLUMNS,
    .params = (const fdl_param[]){{FDL_INPUTS_PARAM(FDL_MAX_OPERATORS)},
                                  {FDL_INTERLEAVE_COUNT_PARAM},
                                  {0}},
    .state_size = sizeof(join_adapter),
    .open = open_join,
    .start = start_join,
    .run = fdl_interleave_run,
};
