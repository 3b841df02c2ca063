#include "autotune/policy.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "autotune/history.h"
#include "core/base.h"
#include "core/text.h"

/* In seconds. Where claims or steps are slow, the first three stretch with them. */
#define TRIAL_TIME 0.2    /* for which a change is measured */
#define WATCHING_TIME 1.2 /* before anything is given back */
#define SETTLING_TIME 1.8
#define QUIET_TIME 10.0
#define CEILING_TIME 60.0 /* after which more workers are tried again */
#define CAUTION_TIME 120.0

#define WAITING 0.005 /* the share of its time from which the trainer counts as waiting */
#define SOME_GAIN 1.02
#define MUCH_GAIN 1.25
#define MAX_CAUTION 4
#define NOTABLE_BYTES 1e6

typedef enum trial_kind {
    NO_TRIAL,
    MORE_WORKERS,
    FEWER_WORKERS,
} trial_kind;

typedef struct party {
    int64_t since; /* the tick from which its cost has been what it is */
    double ceiling_until;
    trial_kind trial;
    int workers_before;
    fdl_stretch before;
} party;

struct fdl_policy {
    fdl_arena arena;
    fdl_history history;
    fdl_observation known; /* the last one, with each party's activity since its cost changed */
    fdl_model model;
    party *parties;
    double now, unsettled_at, decided_at, cautioned_at;
    double pace;          /* the slowest party's usual span */
    int64_t decided_tick; /* the first after that */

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
    self->parties = fdl_arena_zeroed(&self->arena, count + 1, sizeof *self->parties);
    self->model.cores_wanted = self->model.memory_wanted = INFINITY;
    if (self->known.stages && self->model.stages && self->parties &&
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
    return self->now - since >= seconds * fmax(1, self->pace / 0.25);
}

static bool has_trials(const fdl_policy *self)
{
    for (int i = 0; i < self->known.stage_count; i++) {
        if (self->parties[i].trial != NO_TRIAL)
            return true;
    }
    return false;
}

bool fdl_policy_is_settled(const fdl_policy *policy)
{
    return has_passed(policy, policy->unsettled_at, SETTLING_TIME) && !has_trials(policy);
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

static void unsettle(fdl_policy *self, double seconds_ago)
{
    self->unsettled_at = fmax(self->unsettled_at, self->now - seconds_ago);
    self->model.caution = 0;
}

static bool differ(double a, double b)
{
    return fmax(a, b) > 1.2 * fmin(a, b);
}

/* A stage on trial is expected to change, and the trial says what that means. */
static void notice_changes(fdl_policy *self, const fdl_observation *seen)
{
    for (int i = 0; i <= seen->stage_count; i++) {
        party *own = &self->parties[i];
        const int64_t tick =
            own->trial == NO_TRIAL ? fdl_history_find_change(&self->history, i, own->since) : -1;
        if (tick < 0)
            continue;
        /* A party that takes a sliver of the time may do as it likes. */
        const fdl_stretch was = fdl_history_between(&self->history, i, own->since, tick),
                          is = fdl_history_since(&self->history, i, tick);
        if (was.activity.busy > 0.1 * was.seconds || is.activity.busy > 0.1 * is.seconds)
            unsettle(self, is.seconds);
        own->since = tick;
        own->ceiling_until = 0;
    }
    if (self->history.ticks > 1 &&
        (differ(seen->cores, self->known.cores) || differ(seen->memory, self->known.memory)))
        unsettle(self, 0);
}

/* Since its cost last changed, unless it has finished nothing since. */
static fdl_activity recall(fdl_policy *self, int party_number)
{
    fdl_activity known =
        fdl_history_since(&self->history, party_number, self->parties[party_number].since).activity;
    if (known.spans == 0)
        known = fdl_history_since(&self->history, party_number, 0).activity;
    if (known.spans > 1)
        self->pace = fmax(self->pace, (known.busy - known.longest) / (known.spans - 1));
    return known;
}

static void learn(fdl_policy *self, const fdl_observation *seen)
{
    fdl_stage_observation *stages = self->known.stages;
    self->known = *seen;
    self->known.stages = stages;
    self->pace = 0;
    self->known.trainer = recall(self, seen->stage_count);
    for (int i = seen->stage_count; i-- > 0;) {
        stages[i] = seen->stages[i];
        stages[i].activity = recall(self, i);
        if (self->now >= self->parties[i].ceiling_until)
            self->model.stages[i].ceiling = 0;
        /* What a join takes is compared with what it gives, so both must cover the same while. */
        const int parent = stages[i].parent;
        if (parent >= 0 && stages[parent].sequences)
            stages[i].activity.taken =
                stages[parent].activity.samples *
                fdl_history_since(&self->history, i, 0).activity.taken /
                fmax(fdl_history_since(&self->history, parent, 0).activity.samples, 1);
    }
    fdl_model_solve(&self->model, &self->known);
}

static void begin_trial(fdl_policy *self, int stage, trial_kind kind, fdl_stretch before)
{
    party *own = &self->parties[stage];
    own->trial = kind;
    own->workers_before = self->known.stages[stage].workers;
    own->before = before;
}

static void set_ceiling(fdl_policy *self, int stage, int workers)
{
    self->model.stages[stage].ceiling = workers;
    self->parties[stage].ceiling_until = self->now + CEILING_TIME;
}

static double rate_of(const fdl_stretch *stretch)
{
    return stretch->activity.samples / stretch->seconds;
}

/* Workers that queue for one resource make each sample slower, in step with their number. */
static bool shows_queueing(const fdl_stretch *more, const fdl_stretch *fewer, double growth)
{
    return fdl_activity_costs_more(&more->activity, &fewer->activity,
                                   FDL_CLAMP(sqrt(growth), 1.08, 1.5));
}

/* The workers that are of use are as many as would give the same rate at the old cost. */
static void judge_more(fdl_policy *self, int stage, const fdl_stretch *after)
{
    party *own = &self->parties[stage];
    const fdl_stage_observation *known = &self->known.stages[stage];
    if (!shows_queueing(after, &own->before, (double)known->workers / own->workers_before))
        return;
    const double cost = fdl_activity_cost(&own->before.activity), of_use = rate_of(after) * cost;
    const int workers =
        of_use < 1.05 * own->workers_before ? own->workers_before : (int)ceil(1.2 * of_use);
    own->since = self->decided_tick + 1;
    set_ceiling(self, stage, FDL_MIN(workers, known->workers));
    if (workers >= known->workers)
        return;
    begin_trial(self, stage, FEWER_WORKERS, *after);
    change(self, stage, (fdl_stage_settings){workers, known->connector},
           "more workers made a sample take %.3g ms and not %.3g ms, so they only queue",
           1e3 * fdl_activity_cost(&after->activity), 1e3 * cost);
}

static void judge_fewer(fdl_policy *self, int stage, const fdl_stretch *after)
{
    party *own = &self->parties[stage];
    const fdl_stage_observation *known = &self->known.stages[stage];
    const bool kept_busy = after->activity.busy > 0.8 * known->workers * after->seconds;
    const bool harmed = kept_busy && rate_of(after) < 0.93 * rate_of(&own->before);
    /* If samples are no quicker again, it was not the workers that had slowed them. */
    const bool quicker =
        shows_queueing(&own->before, after, (double)own->workers_before / known->workers);
    own->since = (harmed ? self->history.ticks : self->decided_tick) + 1;
    if (quicker && !harmed)
        return;
    set_ceiling(self, stage, quicker ? own->workers_before : 0);
    unsettle(self, 0);
    if (!harmed)
        return;
    change(self, stage, (fdl_stage_settings){own->workers_before, known->connector},
           "fewer workers gave %.0f samples/s and not %.0f, so that is undone", rate_of(after),
           rate_of(&own->before));
}

/* The tick in which a change was made has some of each setting, and is left out. */
static void judge_trials(fdl_policy *self)
{
    for (int i = 0; i < self->known.stage_count; i++) {
        const trial_kind trial = self->parties[i].trial;
        const fdl_stretch after = fdl_history_since(&self->history, i, self->decided_tick + 1);
        const bool measured = after.activity.spans >= 4 &&
                              after.seconds >= fmax(TRIAL_TIME - 0.01,
                                                    2 * after.activity.busy / after.activity.spans);
        /* With the trainer fed, the workers may have nothing to show. */
        const bool moot = has_passed(self, self->decided_at, 10 * TRIAL_TIME) ||
                          (after.seconds >= TRIAL_TIME && after.waited < WAITING * after.seconds);
        if (trial == NO_TRIAL || (!measured && !moot))
            continue;
        self->parties[i].trial = NO_TRIAL;
        if (!measured)
            unsettle(self, WATCHING_TIME);
        else
            (trial == MORE_WORKERS ? judge_more : judge_fewer)(self, i, &after);
    }
}

static bool trainer_waits(const fdl_policy *self, int64_t since, double share)
{
    const fdl_stretch stretch = fdl_history_since(&self->history, 0, since);
    return stretch.waited > share * stretch.seconds;
}

/* The model knows only means. If the trainer waits where it should not, the margins widen. */
static void adjust_caution(fdl_policy *self)
{
    fdl_model *model = &self->model;
    const double quiet_for = self->now - fmax(self->cautioned_at, self->decided_at);
    if (quiet_for < QUIET_TIME)
        return;
    const bool waits = trainer_waits(
        self, FDL_MAX(self->decided_tick + 10, self->history.ticks - 90), 2 * WAITING);
    const int step = model->present.limit == FDL_LIMIT_TRAINER && waits
                         ? model->caution < MAX_CAUTION
                         : -(!waits && model->caution > 0 && quiet_for > CAUTION_TIME);
    if (step == 0)
        return;
    model->caution += step;
    self->cautioned_at = self->now;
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

static bool is_tight(const fdl_policy *self)
{
    return self->model.memory_kept > self->known.memory;
}

/* Where the loader is the slow side, a worker goes only if it is clearly spare. */
static bool has_spare_workers(const fdl_policy *self, int index)
{
    const fdl_stage_model *needs = &self->model.stages[index];
    const int has = self->known.stages[index].workers;
    const bool exact = self->model.best.limit == FDL_LIMIT_TRAINER ||
                       (is_tight(self) && needs->workers < 0.98 * has);
    const bool beyond_cores = !fdl_stage_waits(needs) && has > ceil(self->known.cores);
    return needs->workers < has && (exact || beyond_cores || needs->load < 0.8 * (has - 1));
}

static bool has_spare_room(const fdl_policy *self, int index)
{
    const fdl_stage_model *needs = &self->model.stages[index];
    const int has = self->known.stages[index].connector;
    return (has - needs->connector) * needs->chunk_bytes > NOTABLE_BYTES &&
           (is_tight(self) || 1.6 * needs->connector < has);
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
    const bool sets_connector =
        needs->connector > has->connector ? grows || trims : trims && has_spare_room(self, index);
    const fdl_stage_settings to = {sets_workers ? needs->workers : has->workers,
                                   sets_connector ? needs->connector : has->connector};
    if (to.workers == has->workers && to.connector == has->connector)
        return;
    if (to.workers > has->workers)
        begin_trial(self, index, MORE_WORKERS,
                    fdl_history_since(&self->history, index, self->parties[index].since));
    fdl_text reason;
    fdl_text_set(&reason, "%s %.0f samples/s here", limits[self->model.best.limit],
                 self->model.best.steps * needs->visits);
    if (to.workers != has->workers)
        fdl_text_append(&reason, "; each takes %.3f ms of CPU and waits %.3f ms", 1e3 * needs->cpu,
                        1e3 * needs->blocked);
    if (to.connector != has->connector && is_tight(self))
        fdl_text_append(&reason, "; memory is short, at %.1f MB a chunk", needs->chunk_bytes / 1e6);
    else if (to.connector != has->connector)
        fdl_text_append(&reason, "; hold-ups may last %.0f ms", 1e3 * needs->hold_up);
    change(self, index, to, "%s", reason.chars);
}

static void compare_with_model(fdl_policy *self)
{
    const fdl_model *model = &self->model;
    const bool may_act = !fdl_policy_is_settled(self) || self->now - self->decided_at >= QUIET_TIME;
    const bool may_grow =
        trainer_waits(self, FDL_MAX(self->decided_tick, self->history.ticks - 20), WAITING) &&
        (may_act || model->best.steps > MUCH_GAIN * model->present.steps);
    const bool may_trim =
        may_act && (is_tight(self) || has_passed(self, self->unsettled_at, WATCHING_TIME));
    bool grows = false, trims = false;
    for (int i = 0; i < self->known.stage_count; i++) {
        grows |= may_grow && is_worth_growing(self, i);
        trims |= may_trim && (has_spare_workers(self, i) || has_spare_room(self, i));
    }
    /* What one stage gets of a tight budget, another must give up. */
    trims |= grows && is_tight(self);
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
    notice_changes(policy, seen);
    learn(policy, seen);
    if (has_trials(policy)) {
        judge_trials(policy);
        learn(policy, seen);
    }
    if (!has_trials(policy) && policy->change_count == 0) {
        adjust_caution(policy);
        compare_with_model(policy);
    }
    if (policy->change_count > 0) {
        policy->decided_at = policy->now;
        policy->decided_tick = policy->history.ticks;
    }
    return policy->change_count;
}
