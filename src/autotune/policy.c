#include "autotune/policy.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "autotune/history.h"
#include "core/base.h"
#include "core/text.h"

/* In seconds. Where claims or steps are slow, the first three grow in proportion. */
#define TRIAL_TIME 0.2    /* for which a change is measured */
#define WATCHING_TIME 1.2 /* before any workers or capacity are removed */
#define ADAPTING_TIME 1.8
#define QUIET_TIME 10.0
#define CAP_TIME 60.0 /* after which more workers are tried again */
#define MARGIN_TIME 120.0

#define WAITING 0.005 /* the share of its time from which the trainer counts as waiting */
#define SOME_GAIN 1.02
#define MUCH_GAIN 1.25
#define MAX_MARGIN_LEVEL 4
#define NOTABLE_BYTES 1e6

typedef enum trial_kind {
    NO_TRIAL,
    MORE_WORKERS,
    FEWER_WORKERS,
} trial_kind;

typedef struct series_state {
    int64_t since; /* the tick at which the series' cost last changed */
    double cap_until;
    trial_kind trial;
    int workers_before;
    fdl_interval before;
} series_state;

struct fdl_policy {
    fdl_arena arena;
    fdl_history history;
    fdl_observation known; /* the last observation, with each series' activity since `since` */
    fdl_model model;
    series_state *series;
    double now, changed_at, decided_at, margin_changed_at;
    double span_time;     /* the average span of the slowest series */
    int64_t decided_tick; /* the first tick after `decided_at` */

    fdl_change *changes; /* of this call */
    int change_count;
};

fdl_policy *fdl_policy_new(int stage_count)
{
    fdl_policy *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    const size_t count = (size_t)stage_count;
    self->known.stages = fdl_arena_zeroed(&self->arena, count, sizeof *self->known.stages);
    self->model.stages = fdl_arena_zeroed(&self->arena, count, sizeof *self->model.stages);
    self->series = fdl_arena_zeroed(&self->arena, count + 1, sizeof *self->series);
    self->model.cores_wanted = self->model.memory_wanted = INFINITY;
    if (self->known.stages && self->model.stages && self->series &&
        fdl_history_init(&self->history, stage_count, &self->arena))
        return self;
    fdl_policy_free(self);
    return NULL;
}

void fdl_policy_free(fdl_policy *policy)
{
    if (policy)
        fdl_arena_free(&policy->arena);
    free(policy);
}

const fdl_model *fdl_policy_model(const fdl_policy *policy)
{
    return &policy->model;
}

static bool has_passed(const fdl_policy *self, double since, double seconds)
{
    return self->now - since >= seconds * fmax(1, self->span_time / 0.25);
}

static bool has_trials(const fdl_policy *self)
{
    for (int i = 0; i < self->known.stage_count; i++) {
        if (self->series[i].trial != NO_TRIAL)
            return true;
    }
    return false;
}

bool fdl_policy_is_stable(const fdl_policy *policy)
{
    return has_passed(policy, policy->changed_at, ADAPTING_TIME) && !has_trials(policy);
}

FDL_PRINTF(4, 5)
static void change(fdl_policy *self, int stage, fdl_stage_settings to, const char *format, ...)
{
    const fdl_stage_observation *known = &self->known.stages[stage];
    fdl_change *added = &self->changes[self->change_count++];
    *added = (fdl_change){stage, {known->workers, known->connector}, to};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added->reason, sizeof added->reason, format, arguments);
    va_end(arguments);
}

static void mark_changed(fdl_policy *self, double seconds_ago)
{
    self->changed_at = fmax(self->changed_at, self->now - seconds_ago);
    self->model.margin_level = 0;
}

static bool differ(double a, double b)
{
    return fmax(a, b) > 1.2 * fmin(a, b);
}

/* The cost of a stage on trial is expected to change, so the trial evaluates that stage
 * instead. */
static void detect_changes(fdl_policy *self, const fdl_observation *seen)
{
    for (int i = 0; i <= seen->stage_count; i++) {
        series_state *own = &self->series[i];
        const int64_t tick =
            own->trial == NO_TRIAL ? fdl_history_find_change(&self->history, i, own->since) : -1;
        if (tick < 0)
            continue;
        /* A change is ignored in a series that is busy for only a small part of the time. */
        const fdl_interval was = fdl_history_between(&self->history, i, own->since, tick),
                           is = fdl_history_since(&self->history, i, tick);
        if (was.activity.busy > 0.1 * was.seconds || is.activity.busy > 0.1 * is.seconds)
            mark_changed(self, is.seconds);
        own->since = tick;
        own->cap_until = 0;
    }
    if (self->history.ticks > 1 &&
        (differ(seen->cores, self->known.cores) || differ(seen->memory, self->known.memory)))
        mark_changed(self, 0);
}

/* A series' activity since its cost last changed. If no span has finished since then, all of its
 * history. */
static fdl_activity activity_since_change(fdl_policy *self, int number)
{
    fdl_activity known =
        fdl_history_since(&self->history, number, self->series[number].since).activity;
    if (known.spans == 0)
        known = fdl_history_since(&self->history, number, 0).activity;
    if (known.spans > 1)
        self->span_time = fmax(self->span_time, (known.busy - known.longest) / (known.spans - 1));
    return known;
}

static void update_model(fdl_policy *self, const fdl_observation *seen)
{
    fdl_stage_observation *stages = self->known.stages;
    self->known = *seen;
    self->known.stages = stages;
    self->span_time = 0;
    self->known.trainer = activity_since_change(self, seen->stage_count);
    for (int i = seen->stage_count; i-- > 0;) {
        stages[i] = seen->stages[i];
        stages[i].activity = activity_since_change(self, i);
        if (self->now >= self->series[i].cap_until)
            self->model.stages[i].worker_cap = 0;
        /* The samples that a join takes are compared with those that it gives, so both counts
         * must cover the same interval. */
        const int parent = stages[i].parent;
        if (parent >= 0 && stages[parent].sequences)
            stages[i].activity.taken =
                stages[parent].activity.samples *
                fdl_history_since(&self->history, i, 0).activity.taken /
                fmax(fdl_history_since(&self->history, parent, 0).activity.samples, 1);
    }
    fdl_model_solve(&self->model, &self->known);
}

static void begin_trial(fdl_policy *self, int stage, trial_kind kind, fdl_interval before)
{
    series_state *own = &self->series[stage];
    own->trial = kind;
    own->workers_before = self->known.stages[stage].workers;
    own->before = before;
}

static void set_worker_cap(fdl_policy *self, int stage, int workers)
{
    self->model.stages[stage].worker_cap = workers;
    self->series[stage].cap_until = self->now + CAP_TIME;
}

static double rate_of(const fdl_interval *interval)
{
    return interval->activity.samples / interval->seconds;
}

/* Workers that queue for one resource make each sample slower, in step with their number. */
static bool shows_queueing(const fdl_interval *more, const fdl_interval *fewer, double growth)
{
    return fdl_activity_costs_more(&more->activity, &fewer->activity,
                                   FDL_CLAMP(sqrt(growth), 1.08, 1.5));
}

/* The useful workers are the number that would give the same rate at the old cost. */
static void evaluate_increase(fdl_policy *self, int stage, const fdl_interval *after)
{
    series_state *own = &self->series[stage];
    const fdl_stage_observation *known = &self->known.stages[stage];
    if (!shows_queueing(after, &own->before, (double)known->workers / own->workers_before))
        return;
    const double cost = fdl_activity_cost(&own->before.activity), useful = rate_of(after) * cost;
    const int workers =
        useful < 1.05 * own->workers_before ? own->workers_before : (int)ceil(1.2 * useful);
    own->since = self->decided_tick + 1;
    set_worker_cap(self, stage, FDL_MIN(workers, known->workers));
    if (workers >= known->workers)
        return;
    begin_trial(self, stage, FEWER_WORKERS, *after);
    change(self, stage, (fdl_stage_settings){workers, known->connector},
           "more workers made a sample take %.3g ms and not %.3g ms, so they only queue",
           1e3 * fdl_activity_cost(&after->activity), 1e3 * cost);
}

static void evaluate_decrease(fdl_policy *self, int stage, const fdl_interval *after)
{
    series_state *own = &self->series[stage];
    const fdl_stage_observation *known = &self->known.stages[stage];
    const bool kept_busy = after->activity.busy > 0.8 * known->workers * after->seconds;
    const bool harmed = kept_busy && rate_of(after) < 0.93 * rate_of(&own->before);
    /* If samples did not get quicker again, the extra workers were not what had slowed them. */
    const bool quicker =
        shows_queueing(&own->before, after, (double)own->workers_before / known->workers);
    own->since = (harmed ? self->history.ticks : self->decided_tick) + 1;
    if (quicker && !harmed)
        return;
    set_worker_cap(self, stage, quicker ? own->workers_before : 0);
    mark_changed(self, 0);
    if (!harmed)
        return;
    change(self, stage, (fdl_stage_settings){own->workers_before, known->connector},
           "fewer workers gave %.0f samples/s and not %.0f, so that is undone", rate_of(after),
           rate_of(&own->before));
}

/* The tick in which a change was made mixes the old and new settings, so it is left out. */
static void evaluate_trials(fdl_policy *self)
{
    for (int i = 0; i < self->known.stage_count; i++) {
        const trial_kind trial = self->series[i].trial;
        const fdl_interval after = fdl_history_since(&self->history, i, self->decided_tick + 1);
        const bool measured = after.activity.spans >= 4 &&
                              after.seconds >= fmax(TRIAL_TIME - 0.01,
                                                    2 * after.activity.busy / after.activity.spans);
        /* If the trainer no longer waits, the workers may be idle, and the trial then shows
         * nothing. */
        const bool inconclusive =
            has_passed(self, self->decided_at, 10 * TRIAL_TIME) ||
            (after.seconds >= TRIAL_TIME && after.waited < WAITING * after.seconds);
        if (trial == NO_TRIAL || (!measured && !inconclusive))
            continue;
        self->series[i].trial = NO_TRIAL;
        if (!measured)
            mark_changed(self, WATCHING_TIME);
        else
            (trial == MORE_WORKERS ? evaluate_increase : evaluate_decrease)(self, i, &after);
    }
}

static bool trainer_waits(const fdl_policy *self, int64_t since, double share)
{
    const fdl_interval interval = fdl_history_since(&self->history, 0, since);
    return interval.waited > share * interval.seconds;
}

/* The model knows only averages. If the trainer waits although the model says it should not, the
 * safety margins grow. */
static void adjust_margin(fdl_policy *self)
{
    fdl_model *model = &self->model;
    const double quiet_for = self->now - fmax(self->margin_changed_at, self->decided_at);
    if (quiet_for < QUIET_TIME)
        return;
    const bool waits = trainer_waits(
        self, FDL_MAX(self->decided_tick + 10, self->history.ticks - 90), 2 * WAITING);
    const int step = model->present.limit == FDL_LIMIT_TRAINER && waits
                         ? model->margin_level < MAX_MARGIN_LEVEL
                         : -(!waits && model->margin_level > 0 && quiet_for > MARGIN_TIME);
    if (step == 0)
        return;
    model->margin_level += step;
    self->margin_changed_at = self->now;
    fdl_model_solve(model, &self->known);
}

static bool is_worth_growing(const fdl_policy *self, int index)
{
    const fdl_stage_model *needs = &self->model.stages[index];
    const fdl_stage_observation *has = &self->known.stages[index];
    const bool is_close = fdl_stage_waits(needs) && needs->workers > 1.15 * has->workers;
    const bool gains = self->model.best.steps > SOME_GAIN * self->model.present.steps ||
                       self->model.best.limit == FDL_LIMIT_TRAINER || is_close;
    return (needs->workers > has->workers && gains) || needs->connector > 1.4 * has->connector;
}

static bool is_memory_short(const fdl_policy *self)
{
    return self->model.memory_untrimmed > self->known.memory;
}

/* If the pipeline is slower than the trainer, a worker is removed only if it is clearly
 * spare. */
static bool has_spare_workers(const fdl_policy *self, int index)
{
    const fdl_stage_model *needs = &self->model.stages[index];
    const int has = self->known.stages[index].workers;
    const bool exact = self->model.best.limit == FDL_LIMIT_TRAINER ||
                       (is_memory_short(self) && needs->workers < 0.98 * has);
    const bool beyond_cores = !fdl_stage_waits(needs) && has > ceil(self->known.cores);
    return needs->workers < has && (exact || beyond_cores || needs->load < 0.8 * (has - 1));
}

static bool has_spare_capacity(const fdl_policy *self, int index)
{
    const fdl_stage_model *needs = &self->model.stages[index];
    const int has = self->known.stages[index].connector;
    return (has - needs->connector) * needs->chunk_bytes > NOTABLE_BYTES &&
           (is_memory_short(self) || 1.6 * needs->connector < has);
}

static void follow_model(fdl_policy *self, int index, bool grows, bool trims)
{
    static const char *const limits[] = {[FDL_LIMIT_TRAINER] = "the trainer asks for",
                                         [FDL_LIMIT_CORES] = "the cores allow",
                                         [FDL_LIMIT_MEMORY] = "the memory allows",
                                         [FDL_LIMIT_STAGE] = "the slowest stage allows"};
    const fdl_stage_model *needs = &self->model.stages[index];
    const fdl_stage_observation *has = &self->known.stages[index];
    const bool sets_workers =
        needs->workers > has->workers ? grows : trims && has_spare_workers(self, index);
    const bool sets_connector = needs->connector > has->connector
                                    ? grows || trims
                                    : trims && has_spare_capacity(self, index);
    const fdl_stage_settings to = {sets_workers ? needs->workers : has->workers,
                                   sets_connector ? needs->connector : has->connector};
    if (to.workers == has->workers && to.connector == has->connector)
        return;
    if (to.workers > has->workers)
        begin_trial(self, index, MORE_WORKERS,
                    fdl_history_since(&self->history, index, self->series[index].since));
    fdl_text reason;
    fdl_text_set(&reason, "%s %.0f samples/s here", limits[self->model.best.limit],
                 self->model.best.steps * needs->visits);
    if (to.workers != has->workers)
        fdl_text_append(&reason, "; each takes %.3f ms of CPU and waits %.3f ms", 1e3 * needs->cpu,
                        1e3 * needs->blocked);
    if (to.connector != has->connector && is_memory_short(self))
        fdl_text_append(&reason, "; memory is short, at %.1f MB a chunk", needs->chunk_bytes / 1e6);
    else if (to.connector != has->connector)
        fdl_text_append(&reason, "; hold-ups may last %.0f ms", 1e3 * needs->stall_time);
    change(self, index, to, "%s", reason.chars);
}

static void compare_with_model(fdl_policy *self)
{
    const fdl_model *model = &self->model;
    const bool may_act = !fdl_policy_is_stable(self) || self->now - self->decided_at >= QUIET_TIME;
    const bool may_grow =
        trainer_waits(self, FDL_MAX(self->decided_tick, self->history.ticks - 20), WAITING) &&
        (may_act || model->best.steps > MUCH_GAIN * model->present.steps);
    const bool may_trim =
        may_act && (is_memory_short(self) || has_passed(self, self->changed_at, WATCHING_TIME));
    bool grows = false, trims = false;
    for (int i = 0; i < self->known.stage_count; i++) {
        grows |= may_grow && is_worth_growing(self, i);
        trims |= may_trim && (has_spare_workers(self, i) || has_spare_capacity(self, i));
    }
    /* When memory is short, one stage can grow only if another shrinks. */
    trims |= grows && is_memory_short(self);
    for (int i = 0; i < self->known.stage_count; i++)
        follow_model(self, i, grows, trims);
}

int fdl_policy_decide(fdl_policy *policy, const fdl_observation *seen, fdl_change *changes)
{
    policy->now += seen->seconds;
    if (!fdl_history_add(&policy->history, seen))
        return 0;
    policy->changes = changes;
    policy->change_count = 0;
    detect_changes(policy, seen);
    update_model(policy, seen);
    if (has_trials(policy)) {
        evaluate_trials(policy);
        update_model(policy, seen);
    }
    if (!has_trials(policy) && policy->change_count == 0) {
        adjust_margin(policy);
        compare_with_model(policy);
    }
    if (policy->change_count > 0) {
        policy->decided_at = policy->now;
        policy->decided_tick = policy->history.ticks;
    }
    return policy->change_count;
}
