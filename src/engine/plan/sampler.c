#include "engine/plan/sampler.h"

#include "core/base.h"
#include "core/error.h"

static const fdl_batcher *next_batcher(const fdl_sampler *sampler)
{
    const fdl_operator *parent = sampler->top->parent;
    return parent && parent->as_batcher && !parent->as_sequencer ? parent->as_batcher : NULL;
}

static fdl_schedule make_schedule(const fdl_sampler *sampler, const int64_t *lengths)
{
    const fdl_run *run = sampler->top->run;
    const fdl_batcher *batcher = next_batcher(sampler);
    fdl_schedule schedule = {lengths, lengths[fdl_lengths_shortest_rank(lengths, run->world)],
                             fdl_lengths_max(lengths, run->world), lengths[run->rank]};
    if (!batcher || schedule.slots < 0)
        return schedule;

    schedule.steps = fdl_batcher_steps(batcher, schedule.least, schedule.most);
    if (run->world > 1) {
        schedule.size = FDL_MIN(batcher->size, fdl_lengths_max(sampler->top->lengths, run->world));
        schedule.slots = schedule.steps * schedule.size;
    } else if (batcher->drop_last) {
        schedule.slots = schedule.steps * batcher->size;
    }
    return schedule;
}

void fdl_sampler_init(fdl_sampler *sampler)
{
    sampler->usual = make_schedule(sampler, sampler->top->lengths);
}

fdl_operator *fdl_sampler_partition(const fdl_sampler *sampler)
{
    fdl_operator *selector = sampler->top->last_selector;
    return selector && selector->as_selector->repartition.share ? selector : NULL;
}

fdl_status fdl_sampler_repartition(fdl_sampler *sampler, int64_t pass, int64_t done,
                                   fdl_error *error)
{
    fdl_operator *partition = fdl_sampler_partition(sampler);
    const int64_t count = partition->as_selector->previous->length;
    fdl_repartition *resumed = &partition->as_selector->repartition;
    resumed->pass = pass;
    resumed->done = count == FDL_ENDLESS ? done : FDL_MIN(done, count);
    if (count == FDL_ENDLESS || done == 0)
        return FDL_OK;

    int64_t *lengths =
        fdl_arena_zeroed(&partition->arena, (size_t)partition->run->world, sizeof *lengths);
    if (!lengths)
        return fdl_fail_memory(error);
    for (int rank = 0; rank < partition->run->world; rank++)
        lengths[rank] = resumed->share(partition, count - resumed->done, rank);
    sampler->resumed = make_schedule(sampler, lengths);
    if (sampler->resumed.size == 0 && sampler->resumed.least != sampler->resumed.most)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "what is left of the epoch cannot give all ranks the same number of steps; "
                        "add batch, or resume with as many ranks as before");
    return FDL_OK;
}

const fdl_schedule *fdl_sampler_schedule(const fdl_sampler *sampler, int64_t pass)
{
    const bool resumed = sampler->resumed.lengths &&
                         sampler->top->last_selector->as_selector->repartition.pass == pass;
    return resumed ? &sampler->resumed : &sampler->usual;
}

/* A step is full as long as that leaves one sample for each later step. Samples that must
 * stay together are never held back. */
static int64_t step_start(const fdl_sampler *sampler, const fdl_schedule *schedule, int64_t length,
                          int64_t step)
{
    const int64_t reserved = sampler->top->unit == 1 ? schedule->steps - step : 0;
    return FDL_MIN(step * schedule->size, FDL_MAX(length - reserved, 0));
}

int64_t fdl_sampler_position(const fdl_sampler *sampler, const fdl_schedule *schedule, int64_t slot)
{
    const int64_t length = schedule->lengths[sampler->top->run->rank], step = slot / schedule->size;
    const int64_t position = step_start(sampler, schedule, length, step) + slot % schedule->size;
    return position < step_start(sampler, schedule, length, step + 1) ? position : -1;
}

int64_t fdl_sampler_samples_before(const fdl_sampler *sampler, const fdl_schedule *schedule,
                                   int64_t slot)
{
    const int world = sampler->top->run->world;
    const int64_t step = schedule->size ? slot / schedule->size : 0;
    if (schedule->size == 0 || step_start(sampler, schedule, schedule->least, step) == slot)
        return slot * world;
    int64_t samples = 0;
    for (int rank = 0; rank < world; rank++)
        samples += step_start(sampler, schedule, schedule->lengths[rank], step);
    return samples;
}
