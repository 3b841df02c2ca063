#include "engine/plan/region.h"

#include "core/base.h"
#include "core/error.h"

static const fdl_grouping *grouping_above(const fdl_region *region)
{
    const fdl_operator *parent = region->top->parent;
    return parent && parent->grouping.size && !parent->sequencing.next ? &parent->grouping : NULL;
}

static fdl_schedule make_schedule(const fdl_region *region, const int64_t *lengths)
{
    const fdl_run *run = region->top->run;
    const fdl_grouping *grouping = grouping_above(region);
    fdl_schedule schedule = {lengths, lengths[fdl_lengths_shortest(lengths, run->world)],
                             fdl_lengths_most(lengths, run->world), lengths[run->rank]};
    if (!grouping || schedule.slots < 0)
        return schedule;

    schedule.steps = fdl_grouping_steps(grouping, schedule.least, schedule.most);
    if (run->world > 1) {
        schedule.size = FDL_MIN(grouping->size, fdl_lengths_most(region->top->lengths, run->world));
        schedule.slots = schedule.steps * schedule.size;
    } else if (grouping->drop_last) {
        schedule.slots = schedule.steps * grouping->size;
    }
    return schedule;
}

void fdl_region_init(fdl_region *region)
{
    region->usual = make_schedule(region, region->top->lengths);
}

fdl_operator *fdl_region_dealer(const fdl_region *region)
{
    fdl_operator *head = region->top->head;
    return head && head->selection.dealing.share ? head : NULL;
}

fdl_status fdl_region_deal_afresh(fdl_region *region, int64_t pass, int64_t done, fdl_error *error)
{
    fdl_operator *dealer = fdl_region_dealer(region);
    const int64_t count = dealer->selection.below->length;
    fdl_dealing *dealing = &dealer->selection.dealing;
    dealing->pass = pass;
    dealing->done = count == FDL_ENDLESS ? done : FDL_MIN(done, count);
    if (count == FDL_ENDLESS || done == 0)
        return FDL_OK;

    int64_t *lengths =
        fdl_arena_zeroed(&dealer->arena, (size_t)dealer->run->world, sizeof *lengths);
    if (!lengths)
        return fdl_fail_memory(error);
    for (int rank = 0; rank < dealer->run->world; rank++)
        lengths[rank] = dealing->share(dealer, count - dealing->done, rank);
    region->resumed = make_schedule(region, lengths);
    if (region->resumed.size == 0 && region->resumed.least != region->resumed.most)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "what is left of the epoch cannot give all ranks the same number of steps; "
                        "add batch, or resume with as many ranks as before");
    return FDL_OK;
}

const fdl_schedule *fdl_region_schedule(const fdl_region *region, int64_t pass)
{
    const bool resumed =
        region->resumed.lengths && region->top->head->selection.dealing.pass == pass;
    return resumed ? &region->resumed : &region->usual;
}

/* Steps are full for as long as that leaves a sample for each one after them. Samples that must
 * stay together are never held back. */
static int64_t step_start(const fdl_region *region, const fdl_schedule *schedule, int64_t length,
                          int64_t step)
{
    const int64_t reserved = region->top->unit == 1 ? schedule->steps - step : 0;
    return FDL_MIN(step * schedule->size, FDL_MAX(length - reserved, 0));
}

int64_t fdl_region_position(const fdl_region *region, const fdl_schedule *schedule, int64_t slot)
{
    const int64_t length = schedule->lengths[region->top->run->rank], step = slot / schedule->size;
    const int64_t position = step_start(region, schedule, length, step) + slot % schedule->size;
    return position < step_start(region, schedule, length, step + 1) ? position : -1;
}

int64_t fdl_region_dealt(const fdl_region *region, const fdl_schedule *schedule, int64_t slot)
{
    const int world = region->top->run->world;
    const int64_t step = schedule->size ? slot / schedule->size : 0;
    if (schedule->size == 0 || step_start(region, schedule, schedule->least, step) == slot)
        return slot * world;
    int64_t dealt = 0;
    for (int rank = 0; rank < world; rank++)
        dealt += step_start(region, schedule, schedule->lengths[rank], step);
    return dealt;
}
