#include "autotune/model.h"

#include "core/base.h"
#include "core/operator.h"

#define HEADROOM 1.25 /* for a waiting stage, so that it is never what the cores wait for */
#define MIN_ROOM 0.25 /* chunks for each sleeping worker; with fewer, it sits idle when done */
#define JITTER 0.01   /* seconds for which the scheduler may keep any thread from its CPU */
/* A trainer that stays away for more seconds than this is doing something else. */
#define MAX_BURST 2.0

static double ratio_or(double part, double whole, double fallback)
{
    return part > 0 && whole > 0 ? part / whole : fallback;
}

/* Visits follow from each stage's own ratios, which are known long before a first batch is. */
static double count_visits(const fdl_model *model, const fdl_observation *seen, int index)
{
    const fdl_stage_observation *stage = &seen->stages[index];
    const fdl_activity *own = &stage->activity;
    const double samples_per_output =
        stage->rows > 1 ? fmin(stage->rows, ratio_or(own->samples, own->outputs, stage->rows))
                        : ratio_or(own->samples, own->outputs, 1);
    if (stage->parent < 0)
        return samples_per_output;
    const fdl_stage_observation *parent = &seen->stages[stage->parent];
    const double share = parent->sequences && parent->activity.samples > 0
                             ? own->taken / parent->activity.samples
                             : 1;
    return model->stages[stage->parent].visits * share * samples_per_output;
}

static void measure_stage(fdl_model *model, const fdl_observation *seen, int index)
{
    const fdl_activity *own = &seen->stages[index].activity;
    fdl_stage_model *stage = &model->stages[index];
    stage->visits = count_visits(model, seen, index);
    stage->cpu = ratio_or(own->cpu, own->samples, 0);
    stage->blocked = ratio_or(own->blocked, own->samples, 0);
    stage->straggle = fmax(own->longest - ratio_or(own->busy, own->spans, 0), 0);
    stage->claim_samples = ratio_or(own->samples, own->spans, 1);
    stage->chunk_samples = ratio_or(own->samples, own->chunks, seen->stages[index].rows);
    stage->chunk_bytes = ratio_or(own->bytes, own->chunks,
                                  seen->stages[index].rows * seen->stages[index].least_bytes);
}

/* Leaving out the longest absence keeps one pause, or half a cycle of bursts, from hiding demand.
 */
static double measure_demand(const fdl_activity *trainer)
{
    if (trainer->spans < 2)
        return INFINITY;
    return ratio_or(trainer->samples * (1 - 1 / trainer->spans), trainer->busy - trainer->longest,
                    INFINITY);
}

static double step_time(const fdl_stage_model *stage)
{
    return stage->visits * (stage->cpu + stage->blocked);
}

static void lower(fdl_rate *rate, double steps, fdl_limit limit, int stage)
{
    if (steps < rate->steps)
        *rate = (fdl_rate){steps, limit, stage};
}

static int most_workers(const fdl_stage_model *stage, const fdl_stage_observation *seen)
{
    return seen->workers_pinned ? seen->workers
           : stage->ceiling     ? FDL_MIN(stage->ceiling, seen->most_workers)
                                : seen->most_workers;
}

static double bytes_in_flight(const fdl_stage_model *stage, double workers)
{
    return workers * stage->claim_samples / stage->chunk_samples * stage->chunk_bytes;
}

/* The last claim needs a free slot, so one claim is counted twice here. A CPU stage keeps that for
 * the input that it is reading; in a waiting stage it is better spent on a worker. */
static double bytes_held(const fdl_stage_model *stage, double workers, double connector)
{
    return bytes_in_flight(stage, workers - fdl_stage_waits(stage)) +
           connector * stage->chunk_bytes;
}

static void find_rates(fdl_model *model, const fdl_observation *seen)
{
    model->present = model->best = (fdl_rate){model->demand, FDL_LIMIT_TRAINER};
    /* What sleeping workers hold for each step a second, and what is left for them to hold. */
    double step_bytes = 0, spare_bytes = seen->memory;
    model->step_cpu = 0;
    for (int i = 0; i < seen->stage_count; i++) {
        const fdl_stage_model *stage = &model->stages[i];
        model->step_cpu += stage->visits * stage->cpu;
        const bool waits = fdl_stage_waits(stage);
        step_bytes += waits ? bytes_in_flight(stage, (1 + MIN_ROOM) * step_time(stage)) : 0;
        spare_bytes -= bytes_held(stage, waits ? 0 : 1, 1);
        lower(&model->best,
              ratio_or(most_workers(stage, &seen->stages[i]), step_time(stage), INFINITY),
              FDL_LIMIT_STAGE, i);
    }
    model->cores_wanted = model->step_cpu > 0 ? model->best.steps * model->step_cpu : INFINITY;
    lower(&model->best, ratio_or(seen->cores, model->step_cpu, INFINITY), FDL_LIMIT_CORES, 0);
    model->memory_wanted = isinf(model->best.steps) ? 0 : HEADROOM * model->best.steps * step_bytes;
    model->memory_steps = ratio_or(fmax(spare_bytes, 1), step_bytes, INFINITY);
    lower(&model->best, model->memory_steps, FDL_LIMIT_MEMORY, 0);

    lower(&model->present, ratio_or(seen->cores, model->step_cpu, INFINITY), FDL_LIMIT_CORES, 0);
    for (int i = 0; i < seen->stage_count; i++) {
        /* As many workers as cores are held back by the cores, though they sleep now and then. */
        const bool has_all_cores =
            !fdl_stage_waits(&model->stages[i]) && seen->stages[i].workers >= seen->cores;
        if (!has_all_cores)
            lower(&model->present,
                  ratio_or(seen->stages[i].workers, step_time(&model->stages[i]), INFINITY),
                  FDL_LIMIT_STAGE, i);
    }
}

/* Stages that share the cores each round up, so none of those stands idle. */
static int count_workers(const fdl_model *model, const fdl_observation *seen, int index)
{
    const fdl_stage_model *stage = &model->stages[index];
    const fdl_limit limit = model->best.limit;
    if (seen->stages[index].workers_pinned || step_time(stage) == 0)
        return seen->stages[index].workers;
    double workers = stage->load;
    if (limit == FDL_LIMIT_TRAINER || (limit != FDL_LIMIT_CORES && !fdl_stage_waits(stage)))
        workers =
            (workers + fmin(0.25 * workers, 0.75)) * (1 + 0.125 * model->caution * model->caution);
    workers = fmin(ceil(workers - 0.01), fdl_stage_waits(stage)
                                             ? floor(model->memory_steps * step_time(stage))
                                             : ceil(seen->cores));
    return (int)FDL_CLAMP(workers, 1, most_workers(stage, &seen->stages[index]));
}

/* A connector holds what is made while the chunk that is due is late, or while nobody takes any. */
static double count_chunks(fdl_model *model, const fdl_observation *seen, int index)
{
    fdl_stage_model *stage = &model->stages[index];
    const int parent = seen->stages[index].parent;
    const double pause = seen->trainer.longest < MAX_BURST ? seen->trainer.longest : 0;
    const double away =
        parent < 0 ? pause : model->stages[parent].straggle / model->stages[parent].workers;
    stage->hold_up = (JITTER + 1.5 * stage->straggle + away) * (1 + model->caution);
    return 1 + ceil(stage->hold_up * model->best.steps * stage->visits / stage->chunk_samples);
}

static int least_connector(const fdl_stage_model *stage, const fdl_stage_observation *seen)
{
    if (seen->connector_pinned || stage->chunk_bytes == 0)
        return stage->connector;
    const double chunks_in_flight = bytes_in_flight(stage, stage->workers) / stage->chunk_bytes;
    return fdl_stage_waits(stage)
               ? (int)FDL_CLAMP(ceil(MIN_ROOM * chunks_in_flight), 1, stage->connector)
               : 1;
}

/* What the workers and the least connectors leave of the budget is shared out in proportion. */
static void size_connectors(fdl_model *model, const fdl_observation *seen)
{
    double fixed = 0, wanted = 0;
    for (int i = 0; i < seen->stage_count; i++) {
        fdl_stage_model *stage = &model->stages[i];
        const bool stays =
            seen->stages[i].connector_pinned || seen->stages[i].activity.samples == 0;
        stage->connector = stays ? seen->stages[i].connector
                                 : (int)fmin(count_chunks(model, seen, i), FDL_MAX_CONNECTOR);
        const int kept = least_connector(stage, &seen->stages[i]);
        fixed += bytes_held(stage, stage->workers, kept);
        wanted += (stage->connector - kept) * stage->chunk_bytes;
    }
    model->memory_wanted = fmax(model->memory_wanted, fixed) + wanted;
    const double granted = wanted > 0 ? FDL_CLAMP((seen->memory - fixed) / wanted, 0, 1) : 1;
    model->memory_kept = 0;
    for (int i = 0; i < seen->stage_count; i++) {
        fdl_stage_model *stage = &model->stages[i];
        const fdl_stage_observation *has = &seen->stages[i];
        const int kept = least_connector(stage, has);
        stage->connector = kept + (int)((stage->connector - kept) * granted);
        model->memory_kept += bytes_held(stage, fmax(stage->workers, has->workers),
                                         fmax(stage->connector, has->connector));
    }
}

void fdl_model_solve(fdl_model *model, const fdl_observation *seen)
{
    for (int i = seen->stage_count; i-- > 0;)
        measure_stage(model, seen, i);
    model->demand = measure_demand(&seen->trainer);
    find_rates(model, seen);
    for (int i = 0; i < seen->stage_count; i++) {
        fdl_stage_model *stage = &model->stages[i];
        const bool has_headroom = fdl_stage_waits(stage) && model->best.limit != FDL_LIMIT_TRAINER;
        stage->load = step_time(stage) > 0
                          ? model->best.steps * step_time(stage) * (has_headroom ? HEADROOM : 1)
                          : 0;
        stage->workers = count_workers(model, seen, i);
    }
    size_connectors(model, seen);
}
