#include "ops/batch/batch.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"

static int64_t count_steps(const fdl_operator *op, int rank)
{
    return op->length;
}

/* Gives all ranks the same number of steps. With random access, a rank that would run out of
 * samples one step early holds a sample back for the last step. */
static fdl_status set_steps(const fdl_fixed_batching *self, fdl_operator *op, fdl_error *error)
{
    const fdl_operator *input = op->inputs[0];
    const int world = op->run->world, shortest = fdl_lengths_shortest_rank(input->lengths, world);
    const int64_t least = input->lengths[shortest], most = fdl_lengths_max(input->lengths, world);
    const bool drop_last = self->batching.drop_last;
    const int64_t steps = op->length = fdl_batcher_steps(op->as_batcher, least, most);
    if (steps == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "drop_last leaves nothing: an epoch has %" PRId64
                        " samples%s, and a batch needs %" PRId64,
                        least, world > 1 ? " on a rank" : "", self->size);

    const bool can_even_out = input->last_selector && (drop_last || input->unit == 1);
    const int64_t unaided = drop_last ? most / self->size : FDL_DIVIDE_UP(least, self->size);
    if (least < steps || (unaided != steps && !can_even_out))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "rank %d has %" PRId64 " samples and another has %" PRId64
                        ", which cannot make the same number of steps; " FDL_UNEQUAL_STEPS_ADVICE,
                        shortest, least, most);
    return fdl_operator_count_ranks(op, count_steps, error);
}

fdl_status fdl_fixed_batching_open(void *state, fdl_operator *op, fdl_error *error)
{
    const fdl_fixed_batching *self = state;
    if (op->unit > 1 && self->size != op->unit)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "classes_per_batch makes batches of %" PRId64 ", so that must be the size",
                        op->unit);
    FDL_TRY(fdl_batching_open(&self->batching, self->size, -1, op, error));
    /* The size is not part of the identity, because a resumed run may change it. */
    FDL_TRY(fdl_operator_identify(op, self->batching.drop_last ? "batch drop_last=true" : "batch",
                                  error));
    return op->length < 0 ? FDL_OK : set_steps(self, op, error);
}

const fdl_descriptor fdl_batch_op = {
    .name = "batch",
    .help = "Stacks samples along a new first dimension. A batch never spans two epochs. The "
            "operators after it work on whole batches.",
    .params = (const fdl_param[]){{FDL_BATCH_SIZE_PARAM},
                                  {FDL_DROP_LAST_PARAM, .help = FDL_DROP_LAST_HELP},
                                  {0}},
    .state_size = sizeof(fdl_fixed_batching),
    .open = fdl_fixed_batching_open,
};
