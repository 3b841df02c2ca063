#include "autotune/tuner.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "autotune/policy.h"
#include "autotune/sharing.h"
#include "autotune/tuning_file.h"
#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/text.h"
#include "core/thread.h"
#include "io/paths.h"

/* A pipeline that nobody reads for this many seconds leaves its cores to other pipelines. */
#define IDLE_TIME 0.5

enum {
    MAX_DECISIONS = 100,
};

typedef struct decision {
    fdl_decision public;
    char text[512];
} decision;

struct fdl_tuner {
    fdl_tuning tuning;
    fdl_arena arena;
    fdl_tuning_file file; /* unused without a path */

    /* These belong to the tuner's thread while it runs. */
    fdl_policy *policy;
    fdl_observation seen;
    fdl_change *changes;
    fdl_stage_settings *settings;
    fdl_sharing_member sharing;
    double now, active_at;
    bool unsaved;

    /* The tree's `begin` hook writes these. That hook never runs while the iterator is being
     * closed. */
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    bool stopping;
    int64_t decision_total;
    decision decisions[MAX_DECISIONS];
};

static void record_decision(fdl_tuner *self, const fdl_change *change)
{
    const fdl_plan *plan = self->tuning.plan;
    fdl_text text = fdl_plan_stage_name(plan, change->stage);
    fdl_text_append(&text, ":");
    if (change->to.workers != change->from.workers)
        fdl_text_append(&text, " workers %d -> %d,", change->from.workers, change->to.workers);
    if (change->to.connector != change->from.connector)
        fdl_text_append(&text, " connector %d -> %d,", change->from.connector,
                        change->to.connector);
    fdl_text_append(&text, " since %s", change->reason);
    fdl_log(plan->run.log, FDL_LOG_INFO, "autotune at %.1f s: %s", self->now, text.chars);
    fdl_trace_decision(self->tuning.trace, text.chars);

    pthread_mutex_lock(&self->lock);
    decision *entry = &self->decisions[self->decision_total++ % MAX_DECISIONS];
    entry->public =
        (fdl_decision){self->now, change->stage, change->to.workers, change->to.connector};
    snprintf(entry->text, sizeof entry->text, "%.*s", (int)sizeof entry->text - 1, text.chars);
    pthread_mutex_unlock(&self->lock);
}

static void request_change(fdl_tuner *self, const fdl_change *change)
{
    const fdl_plan *plan = self->tuning.plan;
    const int id = plan->stages[change->stage].first_operator;
    fdl_error error;
    fdl_status status = FDL_OK;
    record_decision(self,
                    change); /* first, since the run may end while hundreds of workers start */
    if (change->to.connector != change->from.connector)
        status = fdl_modifier_add(
            self->tuning.modifier, id,
            &(fdl_request){.kind = FDL_SET_CONNECTOR, .value = change->to.connector}, &error);
    if (change->to.workers != change->from.workers && status == FDL_OK)
        status = fdl_modifier_add(
            self->tuning.modifier, id,
            &(fdl_request){.kind = FDL_SET_WORKERS, .value = change->to.workers}, &error);
    if (status != FDL_OK)
        fdl_log(plan->run.log, FDL_LOG_WARNING, "autotune: %s", error.message);
}

/* Release 0.1.0 gave a device no stage of its own, so its entries may have fewer stages. Both
 * parts of a stage that is now split get the saved workers. The saved connector held batches, so it
 * goes to the second part. */
static bool load_settings(fdl_tuner *self)
{
    const fdl_plan *plan = self->tuning.plan;
    int unsplit_count = 0;
    for (int i = 0; i < plan->stage_count; i++)
        unsplit_count += !plan->stages[i].split_for_executor;
    const int count = fdl_tuning_file_load(&self->file, unsplit_count, self->settings);
    for (int i = plan->stage_count - 1, saved = count - 1; saved >= 0 && saved < i; i--, saved--) {
        self->settings[i] = self->settings[saved];
        if (plan->stages[i].split_for_executor) {
            i--;
            const int workers = self->settings[saved].workers;
            self->settings[i] =
                (fdl_stage_settings){workers, fdl_default_connector(&plan->stages[i], workers)};
        }
    }
    return count > 0;
}

static void start_from_file(fdl_tuner *self)
{
    if (!load_settings(self))
        return;
    for (int i = 0; i < self->seen.stage_count; i++) {
        const fdl_stage_observation *stage = &self->seen.stages[i];
        fdl_change change = {
            i, {stage->workers, stage->connector}, self->settings[i], "the tuning file has that"};
        change.to.workers =
            stage->workers_pinned ? stage->workers : FDL_MIN(change.to.workers, stage->max_workers);
        change.to.connector = stage->connector_pinned ? stage->connector : change.to.connector;
        if (memcmp(&change.from, &change.to, sizeof change.to) != 0)
            request_change(self, &change);
    }
}

static void save(fdl_tuner *self)
{
    for (int i = 0; i < self->seen.stage_count; i++)
        self->settings[i] = fdl_tree_stage_settings(self->tuning.tree, i);
    if (self->file.path)
        fdl_tuning_file_save(&self->file, self->settings);
    self->unsaved = false;
}

static void update_share(fdl_tuner *self)
{
    fdl_observation *seen = &self->seen;
    const fdl_model *model = fdl_policy_model(self->policy);
    if (seen->waited > 0 || seen->trainer.spans > 0)
        self->active_at = self->now;
    const bool idle = self->now - self->active_at > fmax(IDLE_TIME, 2 / model->demand);
    const fdl_resources wanted = {model->cores_wanted, model->memory_wanted};
    const fdl_resources share =
        fdl_sharing_request(&self->sharing, wanted, (fdl_resources){seen->cores, seen->memory});
    seen->cores = share.cores;
    seen->memory = fmax(share.memory, 1);
    if (idle)
        fdl_sharing_set_idle(&self->sharing, seen->held);
}

/* False once the run has ended. */
static bool tick(fdl_tuner *self)
{
    if (!fdl_tree_observe_recent(self->tuning.tree, &self->seen))
        return false;
    self->now += self->seen.seconds;
    update_share(self);
    const int count = fdl_policy_decide(self->policy, &self->seen, self->changes);
    const fdl_model *model = fdl_policy_model(self->policy);
    fdl_log(self->tuning.plan->run.log, FDL_LOG_DEBUG,
            "autotune at %.1f s: with %.3g cores, %.4g steps/s are possible, %.4g expected and "
            "%.4g asked for",
            self->now, self->seen.cores, model->best.steps, model->present.steps, model->demand);
    for (int i = 0; i < count; i++)
        request_change(self, &self->changes[i]);
    self->unsaved |= count > 0;
    if (self->unsaved && fdl_policy_is_stable(self->policy))
        save(self);
    return true;
}

/* False if the tuner is to stop. */
static bool sleep_for_tick(fdl_tuner *self)
{
    const struct timespec until = fdl_timespec(fdl_now() + (int64_t)(FDL_POLICY_TICK * FDL_SECOND));
    pthread_mutex_lock(&self->lock);
    while (!self->stopping && pthread_cond_timedwait(&self->wake, &self->lock, &until) == 0)
        continue;
    const bool continues = !self->stopping;
    pthread_mutex_unlock(&self->lock);
    return continues;
}

static void *run_tuner(void *argument)
{
    fdl_tuner *self = argument;
    pthread_setname_np(pthread_self(), "feedline/tuner");
    fdl_sharing_join(&self->sharing);
    while (sleep_for_tick(self) && tick(self))
        continue;
    fdl_sharing_leave(&self->sharing);
    return NULL;
}

static fdl_status begin(void *context, const fdl_moment *moment, fdl_error *error)
{
    fdl_tuner *self = context;
    const int result = fdl_thread_create(&self->thread, run_tuner, self);
    self->running = result == 0;
    return self->running
               ? FDL_OK
               : fdl_fail(error, FDL_ERROR_SYSTEM, "cannot start the tuner: %s", strerror(result));
}

static fdl_status describe_file(fdl_tuner *self, fdl_error *error)
{
    const fdl_plan *plan = self->tuning.plan;
    fdl_text machine;
    fdl_text_set(&machine, "%s, %.0f cores, a budget of %.0f bytes", fdl_cpu_name().chars,
                 self->seen.cores, self->seen.memory);
    const char *folder = NULL;
    char path[2 * PATH_MAX];
    FDL_TRY(fdl_path_working_folder(self->tuning.file, &self->arena, &folder, error));
    snprintf(path, sizeof path, "%s%s", folder, self->tuning.file);
    self->file = (fdl_tuning_file){fdl_arena_text(&self->arena, path), plan->run.log, plan->hash,
                                   fdl_arena_text(&self->arena, machine.chars), plan->stage_count};
    return self->file.path && self->file.machine ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_tuner_new(const fdl_tuning *tuning, fdl_tuner **tuner, fdl_error *error)
{
    fdl_tuner *self = *tuner = calloc(1, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    const size_t count = (size_t)tuning->plan->stage_count;
    self->tuning = *tuning;
    pthread_mutex_init(&self->lock, NULL);
    fdl_condition_init(&self->wake);
    self->policy = fdl_policy_new(tuning->plan->stage_count);
    self->seen.stages = fdl_arena_zeroed(&self->arena, count, sizeof *self->seen.stages);
    self->changes = fdl_arena_zeroed(&self->arena, count, sizeof *self->changes);
    self->settings = fdl_arena_zeroed(&self->arena, count, sizeof *self->settings);
    if (!self->policy || !self->seen.stages || !self->changes || !self->settings)
        return fdl_fail_memory(error);

    fdl_tree_observe_all(tuning->tree, &self->seen);
    if (tuning->file) {
        FDL_TRY(describe_file(self, error));
        start_from_file(self);
    }
    return fdl_tree_attach(tuning->tree, 0, &(fdl_hooks){.context = self, .begin = begin}, NULL,
                           error);
}

void fdl_tuner_stop(fdl_tuner *tuner)
{
    if (!tuner || !tuner->running)
        return;
    pthread_mutex_lock(&tuner->lock);
    tuner->stopping = true;
    pthread_cond_signal(&tuner->wake);
    pthread_mutex_unlock(&tuner->lock);
    pthread_join(tuner->thread, NULL);
    tuner->running = false;
    if (tuner->now > 0)
        save(tuner);
}

void fdl_tuner_free(fdl_tuner *tuner)
{
    if (!tuner)
        return;
    fdl_policy_free(tuner->policy);
    fdl_arena_free(&tuner->arena);
    pthread_cond_destroy(&tuner->wake);
    pthread_mutex_destroy(&tuner->lock);
    free(tuner);
}

bool fdl_tuner_report(fdl_tuner *tuner, fdl_report *report, fdl_arena *arena)
{
    if (!tuner)
        return true;
    pthread_mutex_lock(&tuner->lock);
    const int count = (int)FDL_MIN(tuner->decision_total, MAX_DECISIONS);
    const fdl_decision **listed = fdl_arena_zeroed(arena, (size_t)count, sizeof(void *));
    decision *copies = fdl_arena_zeroed(arena, (size_t)count, sizeof *copies);
    for (int i = 0; listed && copies && i < count; i++) {
        copies[i] = tuner->decisions[(tuner->decision_total - count + i) % MAX_DECISIONS];
        copies[i].public.text = copies[i].text;
        listed[i] = &copies[i].public;
    }
    report->decision_total = tuner->decision_total;
    report->decision_count = count;
    report->decisions = listed;
    pthread_mutex_unlock(&tuner->lock);
    return listed && copies;
}
