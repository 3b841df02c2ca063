#include "api/iterator.h"

#include <feedline/feedline.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/bind.h"
#include "api/open_classes.h"
#include "api/settings.h"
#include "api/sized.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/fork.h"
#include "device/cuda/pool.h"
#include "engine/plan/planner.h"
#include "engine/run/content.h"
#include "engine/state/state.h"
#include "io/json.h"
#include "io/paths.h"
#include "io/replace.h"

enum {
    /* The state of an operator that holds ten million samples is about half this size. */
    MAX_STATE_BYTES = 1 << 30,
};

const char *fdl_version(void)
{
    return FDL_VERSION;
}

fdl_status fdl_iterator_check(const fdl_iterator *iterator, fdl_error *error)
{
    if (iterator && iterator->fork_depth == fdl_fork_depth())
        return FDL_OK;
    fdl_fail(error, FDL_ERROR_USAGE, "%s",
             iterator ? "the iterator was opened before a fork, and belongs to the parent; open a "
                        "new one in this process"
                      : "the iterator is not open");
    return FDL_ERROR_USAGE;
}

/* Returns the path of this rank's state file. If states differ between ranks, the rank is appended
 * to the given path, so that the ranks do not overwrite each other's files. */
static const char *state_path(const fdl_plan *plan, const char *given,
                              char rank_path[PATH_MAX + 16])
{
    if (!given || plan->run.world == 1 || !fdl_state_is_by_rank(plan))
        return given;
    snprintf(rank_path, PATH_MAX + 16, "%.*s.rank%d", PATH_MAX, given, plan->run.rank);
    return rank_path;
}

static fdl_status resume(const fdl_iterator *iterator, const fdl_options *options, fdl_error *error)
{
    char rank_path[PATH_MAX + 16];
    const char *path = state_path(&iterator->plan, options->resume_file, rank_path);
    const char *text = options->resume_state;
    if (!path && !text)
        return fdl_tree_restore(iterator->tree, NULL, false, error);
    json_t *state = NULL;
    fdl_status status = path ? fdl_json_load(path, MAX_STATE_BYTES, &state, error)
                             : fdl_json_parse(text, strlen(text), &state, error);
    if (status == FDL_OK)
        status = fdl_tree_restore(iterator->tree, state, options->new_weights, error);
    json_decref(state);
    return status == FDL_OK ? FDL_OK
                            : fdl_fail_within(error, status, "%s: ", path ? path : "resume_state");
}

static fdl_status create_tuner(fdl_iterator *iterator, const fdl_settings *settings,
                               fdl_error *error)
{
    if (settings->tree.workers == FDL_INLINE) {
        fdl_log(settings->run.log, FDL_LOG_INFO, "autotune is off, since the pipeline runs inline");
        return FDL_OK;
    }
    const fdl_tuning tuning = {&iterator->plan, iterator->tree, iterator->modifier, iterator->trace,
                               settings->options.autotune_file};
    return fdl_tuner_new(&tuning, &iterator->tuner, error);
}

static fdl_status open_parts(fdl_iterator *iterator, const fdl_pipeline *pipeline,
                             const fdl_options *options, fdl_error *error)
{
    if (pipeline->status != FDL_OK)
        return fdl_fail(error, pipeline->status, "%s", pipeline->error.message);
    fdl_settings settings;
    FDL_TRY(fdl_settings_resolve(options, &settings, error));
    fdl_plan *plan = &iterator->plan;
    plan->run = settings.run;
    FDL_TRY(fdl_device_choice_init(&plan->device_choice, &settings.options, plan->run.local_rank,
                                   error));
    plan->device_choice.pinned_budget = settings.tree.memory;
    plan->options = (fdl_plan_options){!settings.options.no_fuse, settings.options.columns,
                                       settings.options.host_dtypes};
    FDL_TRY(fdl_bind(pipeline, plan, error));
    FDL_TRY(fdl_plan_make(plan, error));
    FDL_TRY(fdl_open_classes_add(&plan->run, error));
    if (settings.options.trace_file)
        FDL_TRY(fdl_trace_open(settings.options.trace_file, plan, &iterator->trace, error));
    settings.tree.trace = iterator->trace;
    FDL_TRY(fdl_tree_new(plan, &settings.tree, &iterator->tree, error));
    FDL_TRY(resume(iterator, &settings.options, error));
    FDL_TRY(fdl_modifier_new(iterator->tree, plan, &iterator->modifier, error));
    return settings.options.autotune ? create_tuner(iterator, &settings, error) : FDL_OK;
}

fdl_status fdl_iterator_open(const fdl_pipeline *pipeline, const fdl_options *options,
                             fdl_iterator **iterator, fdl_error *error)
{
    *iterator = pipeline ? calloc(1, sizeof **iterator) : NULL;
    if (!*iterator)
        return fdl_fail_memory(error);
    (*iterator)->fork_depth = fdl_fork_depth();

    fdl_error cause; /* operators may write a message here even when they succeed */
    const fdl_status status = open_parts(*iterator, pipeline, options, &cause);
    if (status == FDL_OK)
        return FDL_OK;
    fdl_iterator_close(*iterator);
    *iterator = NULL;
    fdl_hide_secrets(&cause); /* the message may quote a URL given as a path, name or number */
    return fdl_fail(error, status, "%s", cause.message);
}

void fdl_iterator_close(fdl_iterator *iterator)
{
    /* A forked child frees nothing, because any part of the iterator may have been in the middle of
     * a change at the fork. */
    if (fdl_iterator_check(iterator, NULL) != FDL_OK)
        return;
    fdl_open_classes_remove(&iterator->plan.run);
    if (iterator->tree)
        fdl_tree_cancel(iterator->tree);
    fdl_cuda_pool_cancel(iterator->plan.device_choice.cuda);
    fdl_tuner_stop(iterator->tuner);
    fdl_tree_free(iterator->tree);
    fdl_tuner_free(iterator->tuner);
    fdl_modifier_free(iterator->modifier);
    fdl_trace_close(iterator->trace);
    fdl_plan_free(&iterator->plan);
    free(iterator);
}

fdl_status fdl_iterator_next(fdl_iterator *iterator, fdl_batch **batch, fdl_error *error)
{
    return fdl_iterator_next_within(iterator, INFINITY, batch, error);
}

fdl_status fdl_iterator_next_within(fdl_iterator *iterator, double seconds, fdl_batch **batch,
                                    fdl_error *error)
{
    *batch = NULL;
    FDL_TRY(fdl_iterator_check(iterator, error));
    if (iterator->plan.device_choice.cuda) {
        const int64_t deadline = fdl_deadline_after(seconds);
        FDL_TRY(fdl_cuda_pool_reclaim(iterator->plan.device_choice.cuda, deadline, error));
        seconds = fdl_seconds(deadline - fdl_now());
    }
    return fdl_tree_next(iterator->tree, seconds, batch, error);
}

void fdl_iterator_cancel(fdl_iterator *iterator)
{
    if (fdl_iterator_check(iterator, NULL) != FDL_OK)
        return;
    fdl_tree_cancel(iterator->tree);
    fdl_cuda_pool_cancel(iterator->plan.device_choice.cuda);
}

int fdl_iterator_cuda_device(const fdl_iterator *iterator)
{
    const fdl_cuda_pool *pool = iterator ? iterator->plan.device_choice.cuda : NULL;
    return pool ? fdl_cuda_pool_ordinal(pool) : -1;
}

int64_t fdl_iterator_length(const fdl_iterator *iterator)
{
    return iterator ? fdl_plan_root(&iterator->plan)->length : 0;
}

const fdl_column *fdl_iterator_column(const fdl_iterator *iterator, const char *name)
{
    if (!iterator)
        return NULL;
    const fdl_schema *delivered = fdl_plan_root(&iterator->plan)->planned.output;
    const int id = fdl_schema_find(delivered, name);
    return id >= 0 ? &delivered->fields[id].column : NULL;
}

fdl_status fdl_iterator_state(fdl_iterator *iterator, const fdl_batch *last, char **state,
                              fdl_error *error)
{
    *state = NULL;
    FDL_TRY(fdl_iterator_check(iterator, error));
    return fdl_tree_state(iterator->tree, last, state, error);
}

fdl_status fdl_iterator_save(fdl_iterator *iterator, const fdl_batch *last, const char *path,
                             fdl_error *error)
{
    char *state = NULL;
    FDL_TRY(fdl_path_require_local(path, error));
    FDL_TRY(fdl_iterator_state(iterator, last, &state, error));
    char rank_path[PATH_MAX + 16];
    path = state_path(&iterator->plan, path, rank_path);
    const fdl_status status = fdl_file_replace(path, state, strlen(state), error);
    free(state);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}

static fdl_status check_operator(const fdl_iterator *iterator, int operator_id, fdl_error *error)
{
    FDL_TRY(fdl_iterator_check(iterator, error));
    if (operator_id < 0 || operator_id >= iterator->plan.run.operator_count)
        return fdl_fail(error, FDL_ERROR_USAGE, "operators have the ids 0 to %d, not %d",
                        iterator->plan.run.operator_count - 1, operator_id);
    return FDL_OK;
}

fdl_status fdl_iterator_add_hooks(fdl_iterator *iterator, int operator_id, const fdl_hooks *hooks,
                                  fdl_error *error)
{
    fdl_hooks copy;
    FDL_TRY(check_operator(iterator, operator_id, error));
    FDL_TRY(fdl_read_sized(&copy, sizeof copy, hooks, "fdl_hooks", error));
    if (copy.step_size < 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "step_size cannot be negative");
    return fdl_tree_attach(iterator->tree, operator_id, &copy, NULL, error);
}

fdl_status fdl_iterator_add_request(fdl_iterator *iterator, int operator_id,
                                    const fdl_request *request, fdl_error *error)
{
    fdl_request copy;
    FDL_TRY(check_operator(iterator, operator_id, error));
    FDL_TRY(fdl_read_sized(&copy, sizeof copy, request, "fdl_request", error));
    return fdl_modifier_add(iterator->modifier, operator_id, &copy, error);
}

fdl_status fdl_iterator_hash_source(fdl_iterator *iterator, int operator_id,
                                    fdl_content_hash **hashes, int64_t *count, fdl_error *error)
{
    *hashes = NULL;
    FDL_TRY(check_operator(iterator, operator_id, error));
    fdl_operator *source = &iterator->plan.run.operators[operator_id];
    if (source->input_count > 0 || !source->last_selector)
        return fdl_fail(error, FDL_ERROR_USAGE, "operator %d is not a source with random access",
                        operator_id);
    *count = source->length;
    const fdl_status status = fdl_content_hash_records(source, hashes, error);
    if (status == FDL_OK)
        return FDL_OK;
    free(*hashes);
    *hashes = NULL;
    return fdl_operator_blame(source, status, error);
}
