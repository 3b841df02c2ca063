#include "simulator.h"

#include "core/operator.h"
#include "support/suite.h"

/* The samples that a stage sees for each step. */
static double visits_of(const simulation *self, int stage)
{
    double visits = self->batch_size;
    for (; stage >= 0; stage = self->stages[stage].parent)
        visits *= self->stages[stage].share > 0 ? self->stages[stage].share : 1;
    return visits;
}

/* Samples a second. */
static double capacity_of(const simulated_stage *stage, double workers)
{
    return fmin(workers / (stage->cpu + stage->wait),
                stage->slots > 0 ? stage->slots / stage->wait : INFINITY);
}

static double rate_with(const simulation *self, bool any_workers)
{
    double rate = INFINITY, cpu = 0;
    for (int i = 0; i < self->stage_count; i++) {
        const simulated_stage *stage = &self->stages[i];
        const bool free = any_workers && !stage->serial && !stage->pinned;
        rate = fmin(rate, capacity_of(stage, free ? FDL_MAX_WORKERS : stage->workers) /
                              visits_of(self, i));
        cpu += visits_of(self, i) * stage->cpu;
    }
    rate = fmin(rate, (self->cores - self->rival_cores) / cpu);
    /* The trainer waits for as much of a burst as the last connector could not hold. */
    const double burst = fmax(self->burst, 1),
                 held = any_workers ? burst : self->stages[self->stage_count - 1].connector;
    return fmin(rate, burst / (burst * self->step + fmax(burst - held, 0) / rate));
}

double simulated_rate(const simulation *self)
{
    return rate_with(self, false);
}

double best_rate(const simulation *self)
{
    return rate_with(self, true);
}

/* The mean of `count` draws of mean 1. */
static double noisy(const simulation *self, double count)
{
    double normal = -3;
    for (int i = 0; i < 3; i++)
        normal += (double)random_between(0, 2000) / 1000;
    return fmax(0.1, 1 + normal * hypot(self->noise / sqrt(count), 0.02));
}

static double take_whole(double *owed, double more)
{
    const double whole = floor(*owed += more);
    *owed -= whole;
    return whole;
}

static fdl_activity work(simulation *self, int index, double steps)
{
    simulated_stage *stage = &self->stages[index];
    const double rate = steps * visits_of(self, index),
                 claim = fmax(1, floor(0.0005 / (stage->cpu + stage->wait)));
    const double spans = take_whole(&stage->owed, rate * FDL_POLICY_TICK / claim),
                 samples = spans * claim;
    if (spans == 0)
        return (fdl_activity){0};
    /* Where the resource is the limit, all workers are in line for it. */
    const bool queues = stage->slots > 0 && rate > 0.999 * stage->slots / stage->wait;
    const double luck = noisy(self, spans), cpu = stage->cpu * luck * samples;
    const double blocked =
                     (queues ? stage->workers / rate - stage->cpu : stage->wait) * luck * samples,
                 own = cpu + blocked;
    const double rows = stage->parent < 0 ? self->batch_size : 1;
    return (fdl_activity){
        .samples = samples,
        .spans = spans,
        .busy = own + cpu * self->rival_cores / self->cores,
        .cpu = cpu,
        .blocked = blocked,
        .squares = own * own / samples * (1 + self->noise * self->noise * (spans - 1) / spans),
        .longest = fmax(own / spans * (1 + 2 * self->noise), stage->rare),
        .chunks = samples / fmax(rows, claim),
        .outputs = samples / rows,
        .bytes = samples * stage->bytes,
    };
}

static fdl_activity train(simulation *self, double steps)
{
    const double burst = fmax(self->burst, 1),
                 pauses = take_whole(&self->steps_owed, steps * FDL_POLICY_TICK / burst);
    const double pause = self->step * burst * (1 + (noisy(self, 1e9) - 1) / 4),
                 count = pauses * burst;
    return (fdl_activity){count,
                          count,
                          pauses * pause,
                          0,
                          pauses * pause,
                          pauses * pause * pause,
                          pauses > 0 ? pause : 0};
}

static void tick(simulation *self)
{
    fdl_stage_observation stages[MAX_STAGES] = {0};
    const double steps = simulated_rate(self);
    const fdl_observation seen = {FDL_POLICY_TICK,
                                  FDL_POLICY_TICK * (1 - steps * self->step),
                                  train(self, steps),
                                  self->cores,
                                  self->memory,
                                  .stage_count = self->stage_count,
                                  stages};
    for (int i = 0; i < self->stage_count; i++) {
        const simulated_stage *stage = &self->stages[i];
        const bool joins =
            i > 0 && self->stages[i - 1].parent == i && self->stages[i - 1].share > 0;
        stages[i] = (fdl_stage_observation){stage->parent,
                                            stage->parent < 0 ? self->batch_size : 1,
                                            0,
                                            joins,
                                            stage->workers,
                                            stage->connector,
                                            stage->serial ? 1 : FDL_MAX_WORKERS,
                                            stage->pinned,
                                            stage->pinned,
                                            work(self, i, steps)};
    }
    for (int i = 0; i + 1 < self->stage_count; i++)
        stages[i].activity.taken =
            self->stages[i].share * stages[stages[i].parent].activity.samples;
    fdl_change changes[MAX_STAGES];
    const int count = fdl_policy_decide(self->policy, &seen, changes);
    for (const fdl_change *change = changes; change < changes + count; change++) {
        simulated_stage *stage = &self->stages[change->stage];
        if (stage->pinned || change->to.workers < 1 ||
            change->to.workers > stages[change->stage].max_workers || change->to.connector < 1 ||
            change->to.connector > FDL_MAX_CONNECTOR || !change->reason[0])
            ck_abort_msg("stage %d cannot have %d and %d", change->stage, change->to.workers,
                         change->to.connector);
        stage->workers = change->to.workers;
        stage->connector = change->to.connector;
    }
    self->decisions += count > 0;
}

void simulate(simulation *self, double seconds)
{
    if (!self->policy)
        self->policy = fdl_policy_new(self->stage_count);
    for (simulated_stage *stage = self->stages; stage < self->stages + self->stage_count; stage++) {
        stage->workers += stage->workers == 0;
        stage->connector += stage->connector == 0;
    }
    for (const double end = self->now + seconds - FDL_POLICY_TICK / 2; self->now < end;
         self->now += FDL_POLICY_TICK)
        tick(self);
}
