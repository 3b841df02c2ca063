#include "autotune/bottleneck.h"

#include "autotune/model.h"
#include "core/text.h"

#define MAX_STEP_RATE 50000 /* steps a second, above which delivering them is the limit */
#define TUNE "set FEEDLINE_AUTOTUNE=1"

typedef struct diagnosis {
    const fdl_plan *plan;
    const fdl_observation *seen;
    const fdl_report *report;
    bool tuned;
    fdl_model model;
    fdl_text bottleneck, advice;
} diagnosis;

/* The operator from `first` up to `end` that took the most time, and its share of their time.
 * With `on_cpu`, only CPU time counts. */
static const fdl_operator *find_costliest(const diagnosis *self, int first, int end, bool on_cpu,
                                          double *share)
{
    double max = 0, total = 0;
    int found = first;
    for (int id = first; id < end; id++) {
        const fdl_activity *stage =
            &self->seen->stages[self->report->operators[id]->stage].activity;
        const double seconds = self->report->operators[id]->seconds *
                               (on_cpu && stage->busy > 0 ? stage->cpu / stage->busy : 1);
        found = seconds > max ? id : found;
        max = fmax(max, seconds);
        total += seconds;
    }
    *share = total > 0 ? max / total : 0;
    return &self->plan->run.operators[found];
}

static void add_operator_advice(diagnosis *self, const fdl_operator *op)
{
    if (op->report.advice)
        fdl_text_append(&self->advice, "; or %s", op->report.advice);
    fdl_text_append(&self->advice, ".");
}

static void explain_trainer(diagnosis *self)
{
    fdl_text_set(
        &self->bottleneck,
        "The trainer is the slow side: it asks for %.3g steps/s, and the pipeline keeps up.",
        self->model.demand);
    fdl_text_set(&self->advice, "Only a quicker training step would help.");
}

static void explain_cores(diagnosis *self)
{
    double share = 0, cpu = 0, queued = 0;
    const fdl_operator *op = find_costliest(self, 0, self->report->operator_count, true, &share);
    for (int i = 0; i < self->seen->stage_count; i++) {
        const fdl_activity *stage = &self->seen->stages[i].activity;
        cpu += stage->cpu / self->seen->seconds;
        queued += (stage->busy - stage->cpu - stage->blocked) / self->seen->seconds;
    }
    const bool competing_work = cpu < 0.8 * self->seen->cores && queued > 0.15 * self->seen->cores;
    fdl_text_set(
        &self->bottleneck,
        "The cores are the limit: the workers use %.1f of %.0f%s, and %.0f%% of that goes to %s.",
        cpu, self->seen->cores, competing_work ? ", while other work takes the rest" : "",
        100 * share, op->name);
    fdl_text_set(&self->advice, "%s, or give %s less to do",
                 competing_work ? "Move the other work elsewhere" : "Use more cores", op->name);
    add_operator_advice(self, op);
}

static void explain_stage(diagnosis *self, int index)
{
    const fdl_stage_observation *stage = &self->seen->stages[index];
    const fdl_stage_model *costs = &self->model.stages[index];
    const fdl_stage_plan *plan = &self->plan->stages[index];
    double share = 0;
    const fdl_operator *op =
        find_costliest(self, plan->first_operator, plan->end_operator, false, &share);
    fdl_text_set(
        &self->bottleneck,
        "The limit is %s: each sample takes %.3f ms of CPU and waits %.3f ms, on %d worker%s.",
        fdl_plan_stage_name(self->plan, index).chars, 1e3 * costs->cpu, 1e3 * costs->blocked,
        stage->workers, stage->workers == 1 ? "" : "s");
    if (stage->max_workers == 1)
        fdl_text_set(&self->advice,
                     "It takes samples one at a time, so move work out of %s into a later operator",
                     op->name);
    else if (stage->workers_pinned)
        fdl_text_set(&self->advice, "Raise its pinned `workers`, or remove that%s",
                     self->tuned ? "" : " and " TUNE);
    else if (self->tuned || costs->workers <= stage->workers)
        fdl_text_set(&self->advice, "More workers do not help or do not fit, so make %s quicker",
                     op->name);
    else
        fdl_text_set(&self->advice, "Give it %d workers, or " TUNE, costs->workers);
    add_operator_advice(self, op);
}

/* The stage on a device that its workers or the trainer mostly wait for; -1 if there is none. */
static int find_busy_device(const diagnosis *self)
{
    const bool trainer_waits =
        self->seen->device_wait > 0.5 * (self->seen->waited - self->seen->first_wait);
    for (int i = 0; i < self->seen->stage_count; i++) {
        const fdl_stage_observation *stage = &self->seen->stages[i];
        const int workers = FDL_CLAMP(stage->workers, 1, stage->max_workers);
        if (self->plan->stages[i].executor == FDL_DEVICE_EXECUTOR &&
            (trainer_waits || stage->activity.blocked > 0.5 * workers * self->seen->seconds))
            return i;
    }
    return -1;
}

static void explain_device(diagnosis *self, int index)
{
    fdl_text_set(&self->bottleneck, "The device is the limit: %s mostly waits for %s.",
                 fdl_plan_stage_name(self->plan, index).chars, self->report->device);
    fdl_text_set(&self->advice, "Give the device less to do, or use a quicker device or the host.");
}

static void set_texts(diagnosis *self, const char *bottleneck, const char *advice)
{
    fdl_text_set(&self->bottleneck, "%s", bottleneck);
    fdl_text_set(&self->advice, "%s", advice);
}

static void explain_memory(diagnosis *self)
{
    set_texts(self, "The memory budget is the limit: it holds too little work at once.",
              "Raise the memory budget, or make samples or batches smaller.");
}

/* The workers could deliver far more than they do, so they must be idle because connectors are
 * full. */
static void explain_idle_workers(diagnosis *self)
{
    static const char *const full = "The workers often stand still, since a connector is full "
                                    "while a slow sample, or the trainer, holds up the rest.";
    double largest = 0;
    bool pinned = false;
    for (int i = 0; i < self->seen->stage_count; i++) {
        largest = fmax(largest, self->model.stages[i].chunk_bytes);
        pinned |= self->seen->stages[i].connector_pinned;
    }
    if ((double)self->report->memory_peak + largest > self->seen->memory)
        explain_memory(self);
    else if ((double)self->report->steps > MAX_STEP_RATE * self->seen->seconds)
        set_texts(self, "The steps are so small that handing them over is the limit.",
                  "Make the batches larger.");
    else if (pinned)
        set_texts(self, full, "Raise the pinned `connector`, or remove it.");
    else
        set_texts(self, full,
                  self->tuned ? "Even out the samples' costs, or the trainer's steps."
                              : "Lengthen the connectors, or " TUNE ".");
}

static bool workers_are_idle(const diagnosis *self)
{
    double cpu = 0;
    bool any_full = false;
    for (int i = 0; i < self->seen->stage_count; i++) {
        const fdl_stage_observation *stage = &self->seen->stages[i];
        cpu += stage->activity.busy - stage->activity.blocked;
        any_full |= stage->activity.busy > 0.75 * stage->workers * self->seen->seconds;
    }
    /* A tuned run started with fewer workers, so a short one only seems idle. */
    return !any_full && cpu < 0.75 * self->seen->cores * self->seen->seconds &&
           (!self->tuned || self->seen->seconds > 5);
}

/* The wait for the first batch is left out, since it says nothing about later steps. */
static void explain(diagnosis *self)
{
    const fdl_observation *seen = self->seen;
    const fdl_rate *rate = &self->model.present;
    const double waiting =
        (seen->waited - seen->first_wait) / fmax(seen->seconds - seen->first_wait, 1e-9);
    if (self->report->steps < 3 || seen->seconds < 0.05)
        set_texts(self, "The run is too short to show a bottleneck.", "Run it for longer.");
    else if (waiting <
             (rate->limit == FDL_LIMIT_TRAINER && seen->stages[0].workers > 0 ? 0.15 : 0.05))
        explain_trainer(self);
    else if (seen->in_hooks > 0.5 * seen->seconds)
        set_texts(self, "Hooks are the limit: they run one at a time, and take most of the time.",
                  "Make them quicker, or give them a larger step size.");
    else if (find_busy_device(self) >= 0)
        explain_device(self, find_busy_device(self));
    else if (seen->stages[0].workers == 0)
        set_texts(self, "All work is done inline, while the trainer waits.", "Give it workers.");
    else if (self->tuned && self->model.best.limit == FDL_LIMIT_MEMORY)
        explain_memory(self);
    else if (rate->limit == FDL_LIMIT_TRAINER || workers_are_idle(self))
        explain_idle_workers(self);
    else if (rate->limit == FDL_LIMIT_STAGE)
        explain_stage(self, rate->stage);
    else
        explain_cores(self);
}

bool fdl_bottleneck_report(const fdl_plan *plan, const fdl_observation *seen, bool tuned,
                           fdl_report *report, fdl_arena *arena)
{
    diagnosis self = {plan, seen, report, tuned};
    self.model.stages =
        fdl_arena_zeroed(arena, (size_t)seen->stage_count, sizeof *self.model.stages);
    if (!self.model.stages)
        return false;
    fdl_model_solve(&self.model, seen);
    explain(&self);
    report->seconds = seen->seconds;
    report->wait_seconds = seen->waited;
    report->bottleneck = fdl_arena_text(arena, self.bottleneck.chars);
    report->advice = fdl_arena_text(arena, self.advice.chars);
    return report->bottleneck && report->advice;
}
