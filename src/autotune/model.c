#include "autotune/model.h"

#include "core/base.h"
#include "core/operator.h"

#define HEADROOM 1.25     /* extra workers for a waiting stage, so the cores never wait for it */
#define MIN_CAPACITY 0.25 /* chunks for each sleeping worker, which is otherwise idle when done */
#define JITTER 0.01       /* seconds for which the scheduler may keep any thread from its CPU */
/* A trainer that asks for nothing for more seconds than this has paused, for example to
 * evaluate. */
#define MAX_BURST 2.0

static double ratio_or(double part, double whole, double fallback)
{
    return part > 0 && whole > 0 ? part / whole : fallback;
}

/* Visits are computed from each stage's own ratio of samples to outputs. Those ratios are known
 * long before the first batch is delivered. */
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
    stage->straggler_time = fmax(own->longest - ratio_or(own->busy, own->spans, 0), 0);
    stage->claim_samples = ratio_or(own->samples, own->spans, 1);
    stage->chunk_samples = ratio_or(own->samples, own->chunks, seen->stages[index].rows);
    stage->chunk_bytes =
        ratio_or(own->bytes, own->chunks, seen->stages[index].rows * seen->stages[index].min_bytes);
}

/* The trainer's longest span is left out. Otherwise one pause, or the gap between two bursts,
 * would hide its demand. */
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

static void lower_rate(fdl_rate *rate, double steps, fdl_limit limit, int stage)
{
    if (steps < rate->steps)
        *rate = (fdl_rate){steps, limit, stage};
}

static int worker_limit(const fdl_stage_model *stage, const fdl_stage_observation *seen)
{
    return seen->workers_pinned ? seen->workers
           : stage->worker_cap  ? FDL_MIN(stage->worker_cap, seen->max_workers)
                                : seen->max_workers;
}

static double bytes_in_flight(const fdl_stage_model *stage, double workers)
{
    return workers * stage->claim_samples / stage->chunk_samples * stage->chunk_bytes;
}

/* The last claim needs a free slot, so one claim is counted both as work and as capacity. A CPU
 * stage uses that extra memory for the input that it is reading. A waiting stage does better to
 * spend it on one more worker. */
static double bytes_held(const fdl_stage_model *stage, double workers, double connector)
{
    return bytes_in_flight(stage, workers - fdl_stage_waits(stage)) +
           connector * stage->chunk_bytes;
}

static void find_rates(fdl_model *model, const fdl_observation *seen)
{
    model->present = model->best = (fdl_rate){model->demand, FDL_LIMIT_TRAINER};
    /* `step_bytes` is what sleeping workers hold for each step a second. `spare_bytes` is the
     * memory that is left for them. */
    double step_bytes = 0, spare_bytes = seen->memory;
    model->step_cpu = 0;
    for (int i = 0; i < seen->stage_count; i++) {
        const fdl_stage_model *stage = &model->stages[i];
        model->step_cpu += stage->visits * stage->cpu;
        const bool waits = fdl_stage_waits(stage);
        step_bytes += waits ? bytes_in_flight(stage, (1 + MIN_CAPACITY) * step_time(stage)) : 0;
        spare_bytes -= bytes_held(stage, waits ? 0 : 1, 1);
        lower_rate(&model->best,
                   ratio_or(worker_limit(stage, &seen->stages[i]), step_time(stage), INFINITY),
                   FDL_LIMIT_STAGE, i);
    }
    model->cores_wanted = model->step_cpu > 0 ? model->best.steps * model->step_cpu : INFINITY;
    lower_rate(&model->best, ratio_or(seen->cores, model->step_cpu, INFINITY), FDL_LIMIT_CORES, 0);
    model->memory_wanted = isinf(model->best.steps) ? 0 : HEADROOM * model->best.steps * step_bytes;
    model->memory_steps = ratio_or(fmax(spare_bytes, 1), step_bytes, INFINITY);
    lower_rate(&model->best, model->memory_steps, FDL_LIMIT_MEMORY, 0);

    lower_rate(&model->present, ratio_or(seen->cores, model->step_cpu, INFINITY), FDL_LIMIT_CORES,
               0);
    for (int i = 0; i < seen->stage_count; i++) {
        /* A stage with a worker for each core is limited by the cores, even if its workers sleep
         * now and then. */
        const bool has_all_cores =
            !fdl_stage_waits(&model->stages[i]) && seen->stages[i].workers >= seen->cores;
        if (!has_all_cores)
            lower_rate(&model->present,
                       ratio_or(seen->stages[i].workers, step_time(&model->stages[i]), INFINITY),
                       FDL_LIMIT_STAGE, i);
    }
}

/* Each stage rounds its share of the cores up, so that no core is idle. */
static int count_workers(const fdl_model *model, const fdl_observation *seen, int index)
{
    const fdl_stage_model *stage = &model->stages[index];
    const fdl_limit limit = model->best.limit;
    if (seen->stages[index].workers_pinned || step_time(stage) == 0)
        return seen->stages[index].workers;
    double workers = stage->load;
    if (limit == FDL_LIMIT_TRAINER || (limit != FDL_LIMIT_CORES && !fdl_stage_waits(stage)))
        workers = (workers + fmin(0.25 * workers, 0.75)) *
                  (1 + 0.125 * model->margin_level * model->margin_level);
    workers = fmin(ceil(workers - 0.01), fdl_stage_waits(stage)
                                             ? floor(model->memory_steps * step_time(stage))
                                             : ceil(seen->cores));
    return (int)FDL_CLAMP(workers, 1, worker_limit(stage, &seen->stages[index]));
}

/* A connector must buffer what the stage makes while the chunk that is due is late, or while the
 * consumer takes nothing. */
static double count_chunks(fdl_model *model, const fdl_observation *seen, int index)
{
    fdl_stage_model *stage = &model->stages[index];
    const int parent = seen->stages[index].parent;
    const double pause = seen->trainer.longest < MAX_BURST ? seen->trainer.longest : 0;
    const double away =
        parent < 0 ? pause : model->stages[parent].straggler_time / model->stages[parent].workers;
    stage->stall_time = (JITTER + 1.5 * stage->straggler_time + away) * (1 + model->margin_level);
    return 1 + ceil(stage->stall_time * model->best.steps * stage->visits / stage->chunk_samples);
}

static int min_connector(const fdl_stage_model *stage, const fdl_stage_observation *seen)
{
    if (seen->connector_pinned || stage->chunk_bytes == 0)
        return stage->connector;
    const double chunks_in_flight = bytes_in_flight(stage, stage->workers) / stage->chunk_bytes;
    return fdl_stage_waits(stage)
               ? (int)FDL_CLAMP(ceil(MIN_CAPACITY * chunks_in_flight), 1, stage->connector)
               : 1;
}

/* The workers and the minimum connectors get their memory first. The rest of the budget is
 * divided in proportion to what each connector needs. */
static void size_connectors(fdl_model *model, const fdl_observation *seen)
{
    double fixed = 0, wanted = 0;
    for (int i = 0; i < seen->stage_count; i++) {
        fdl_stage_model *stage = &model->stages[i];
        const bool stays =
            seen->stages[i].connector_pinned || seen->stages[i].activity.samples == 0;
        stage->connector = stays ? seen->stages[i].connector
                                 : (int)fmin(count_chunks(model, seen, i), FDL_MAX_CONNECTOR);
        const int minimum = min_connector(stage, &seen->stages[i]);
        fixed += bytes_held(stage, stage->workers, minimum);
        wanted += (stage->connector - minimum) * stage->chunk_bytes;
    }
    model->memory_wanted = fmax(model->memory_wanted, fixed) + wanted;
    const double granted = wanted > 0 ? FDL_CLAMP((seen->memory - fixed) / wanted, 0, 1) : 1;
    model->memory_untrimmed = 0;
    for (int i = 0; i < seen->stage_count; i++) {
        fdl_stage_model *stage = &model->stages[i];
        const fdl_stage_observation *has = &seen->stages[i];
        const int minimum = min_connector(stage, has);
        stage->connector = minimum + (int)((stage->connector - minimum) * granted);
        model->memory_untrimmed += bytes_held(stage, fmax(stage->workers, has->workers),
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
