/* Decides when each JPEG that a device decodes is checked for damage.
 *
 * The device finds damage only as it makes the batch. That gives the host's results unless
 * something on the way to the batch depends on which samples are bad, or can see them. Otherwise
 * the decoder checks each file on the CPU first, by building its seek index.
 *
 * The way to the batch also decides whether the files lie in pinned memory. */
#include "engine/plan/passes/passes.h"
#include "ops/image/describe.h"

static bool is_batched_next(const fdl_plan *plan, const fdl_operator *decoder)
{
    const fdl_stage_plan *next = &plan->stages[plan->stages[decoder->planned.stage].consumer];
    return next->executor == FDL_DEVICE_EXECUTOR && !next->sequencer;
}

/* Returns the id of the first operator that must not get an unchecked JPEG, or -1. An operator in
 * the decoder's own stage may fail, since its worker still has the file and checks it then. */
static int find_obstacle(const fdl_plan *plan, const fdl_operator *decoder)
{
    const fdl_stage_plan *own = &plan->stages[decoder->planned.stage],
                         *next = &plan->stages[own->consumer];
    for (int i = decoder->planned.runs_before; i < own->end_run; i++) {
        if (plan->runs[i]->flags & (FDL_USERS_CODE | FDL_DROPS))
            return plan->runs[i]->id;
    }
    return is_batched_next(plan, decoder) ? -1 : next->first_operator;
}

/* A JPEG keeps its whole upload block in use. So only JPEGs that go straight to their batch get
 * one. The operator that reads the files can put them there, if it is in the decoder's stage. */
static void pin_files(fdl_plan *plan, fdl_operator *decoder)
{
    const int writer = decoder->inputs[0]->schema.fields[decoder->as_image->column].writer;
    fdl_operator *reader = &plan->run.operators[writer];
    decoder->planned.pins_files = is_batched_next(plan, decoder);
    if (decoder->planned.pins_files && reader->planned.stage == decoder->planned.stage)
        reader->planned.pins_files = true;
}

fdl_status fdl_place_verdicts(fdl_plan *plan, fdl_error *error)
{
    for (int i = 0; i < plan->run_count; i++) {
        fdl_operator *op = plan->runs[i];
        if (!fdl_image_is_decoder(op) || !op->schema.fields[op->as_image->column].rendering)
            continue;
        pin_files(plan, op);
        const int obstacle = find_obstacle(plan, op);
        op->as_image->planned.checks_first = obstacle >= 0;
        if (obstacle >= 0)
            fdl_plan_note(plan,
                          "%s (%d) checks each new JPEG on the CPU, since %s (%d) must not get a "
                          "damaged one",
                          op->name, op->id, plan->run.operators[obstacle].name, obstacle);
    }
    return FDL_OK;
}
