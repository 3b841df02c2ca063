/* The public face of a plan and its tree. */
#include <feedline/feedline.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/bind.h"
#include "api/settings.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/fork.h"
#include "engine/state.h"
#include "io/file.h"
#include "io/replace.h"

enum {
    LARGEST_STATE = 1 << 30, /* an operator that holds ten million samples writes half of that */
};

struct fdl_iterator {
    unsigned fork_depth;
    fdl_plan plan;
    fdl_tree *tree;
};

const char *fdl_version(void)
{
    return FDL_VERSION;
}

static fdl_status check_usable(const fdl_iterator *iterator, fdl_error *error)
{
    if (iterator && iterator->fork_depth == fdl_fork_depth())
        return FDL_OK;
    fdl_fail(error, FDL_ERROR_USAGE, "%s",
             iterator ? "the iterator was opened before a fork, and belongs to the parent; open a "
                        "new one in this process"
                      : "the iterator is not open");
    return FDL_ERROR_USAGE;
}

/* Ranks that are given one path must not overwrite states that differ. */
static const char *state_path(const fdl_plan *plan, const char *given, char own[PATH_MAX + 16])
{
    if (!given || plan->run.world == 1 || !fdl_state_is_by_rank(plan))
        return given;
    snprintf(own, PATH_MAX + 16, "%.*s.rank%d", PATH_MAX, given, plan->run.rank);
    return own;
}

static fdl_status restore_from(fdl_tree *tree, const fdl_file *file, bool new_weights,
                               fdl_error *error)
{
    if (file->size > LARGEST_STATE)
        return fdl_fail(error, FDL_ERROR_DATA, "it is too large to be a saved state");
    char *text = malloc(file->size + 1);
    fdl_status status =
        text ? fdl_file_read(file, text, file->size, error) : fdl_fail_memory(error);
    if (status == FDL_OK)
        status = fdl_tree_restore(tree, text, file->size, new_weights, error);
    free(text);
    return status;
}

static fdl_status resume(const fdl_iterator *iterator, const fdl_options *options, fdl_error *error)
{
    fdl_tree *tree = iterator->tree;
    char own[PATH_MAX + 16];
    const char *path = state_path(&iterator->plan, options->resume_file, own),
               *text = options->resume_state;
    if (!path)
        return text ? fdl_tree_restore(tree, text, strlen(text), options->new_weights, error)
                    : FDL_OK;
    fdl_file file;
    fdl_status status = fdl_file_open(&file, path, error);
    if (status == FDL_OK) {
        status = restore_from(tree, &file, options->new_weights, error);
        fdl_file_close(&file);
    }
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}

static fdl_status build(fdl_iterator *iterator, const fdl_pipeline *pipeline,
                        const fdl_options *options, fdl_error *error)
{
    if (pipeline->status != FDL_OK)
        return fdl_fail(error, pipeline->status, "%s", pipeline->error.message);
    fdl_settings settings;
    FDL_TRY(fdl_settings_resolve(options, &settings, error));
    fdl_plan *plan = &iterator->plan;
    plan->run = settings.run;
    FDL_TRY(fdl_bind(pipeline, plan, error));
    FDL_TRY(fdl_plan_make(plan, settings.tree.epochs, !settings.options.no_fuse, error));
    FDL_TRY(fdl_tree_new(plan, &settings.tree, &iterator->tree, error));
    return resume(iterator, &settings.options, error);
}

fdl_status fdl_iterator_open(const fdl_pipeline *pipeline, const fdl_options *options,
                             fdl_iterator **iterator, fdl_error *error)
{
    *iterator = pipeline ? calloc(1, sizeof **iterator) : NULL;
    if (!*iterator)
        return fdl_fail_memory(error);
    (*iterator)->fork_depth = fdl_fork_depth();

    fdl_error cause; /* operators write here even when they succeed */
    const fdl_status status = build(*iterator, pipeline, options, &cause);
    if (status == FDL_OK)
        return FDL_OK;
    fdl_iterator_close(*iterator);
    *iterator = NULL;
    return fdl_fail(error, status, "%s", cause.message);
}

void fdl_iterator_close(fdl_iterator *iterator)
{
    /* A child leaves it alone: the fork may have caught any part of it in mid-change. */
    if (check_usable(iterator, NULL) != FDL_OK)
        return;
    fdl_tree_free(iterator->tree);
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
    FDL_TRY(check_usable(iterator, error));
    const int64_t deadline =
        seconds >= 1e9 ? FDL_NO_DEADLINE : fdl_now() + (int64_t)(fmax(seconds, 0) * FDL_SECOND);
    return fdl_tree_next(iterator->tree, deadline, batch, error);
}

void fdl_iterator_cancel(fdl_iterator *iterator)
{
    if (check_usable(iterator, NULL) == FDL_OK)
        fdl_tree_cancel(iterator->tree);
}

int64_t fdl_iterator_length(const fdl_iterator *iterator)
{
    return iterator ? fdl_plan_root(&iterator->plan)->length : 0;
}

const fdl_column *fdl_iterator_column(const fdl_iterator *iterator, const char *name)
{
    const fdl_operator *root = iterator ? fdl_plan_root(&iterator->plan) : NULL;
    return root ? fdl_operator_column(root, fdl_schema_find(&root->schema, name)) : NULL;
}

fdl_status fdl_iterator_state(fdl_iterator *iterator, const fdl_batch *last, char **state,
                              fdl_error *error)
{
    *state = NULL;
    FDL_TRY(check_usable(iterator, error));
    return fdl_tree_state(iterator->tree, last, state, error);
}

fdl_status fdl_iterator_save(fdl_iterator *iterator, const fdl_batch *last, const char *path,
                             fdl_error *error)
{
    char *state = NULL;
    FDL_TRY(fdl_iterator_state(iterator, last, &state, error));
    char own[PATH_MAX + 16];
    path = state_path(&iterator->plan, path, own);
    const fdl_status status = fdl_file_replace(path, state, strlen(state), error);
    free(state);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}

static fdl_status find_stage(const fdl_iterator *iterator, int operator_id, int *stage,
                             fdl_error *error)
{
    FDL_TRY(check_usable(iterator, error));
    if (operator_id < 0 || operator_id >= iterator->plan.run.operator_count)
        return fdl_fail(error, FDL_ERROR_USAGE, "operators have the ids 0 to %d, not %d",
                        iterator->plan.run.operator_count - 1, operator_id);
    *stage = fdl_plan_stage_of(&iterator->plan, operator_id);
    return FDL_OK;
}

fdl_status fdl_iterator_set_workers(fdl_iterator *iterator, int operator_id, int workers,
                                    fdl_error *error)
{
    int stage = 0;
    FDL_TRY(find_stage(iterator, operator_id, &stage, error));
    return fdl_tree_set_workers(iterator->tree, stage, workers, error);
}

fdl_status fdl_iterator_set_connector(fdl_iterator *iterator, int operator_id, int chunks,
                                      fdl_error *error)
{
    int stage = 0;
    FDL_TRY(find_stage(iterator, operator_id, &stage, error));
    return fdl_tree_set_connector(iterator->tree, stage, chunks, error);
}

fdl_status fdl_iterator_report(fdl_iterator *iterator, fdl_report **report, fdl_error *error)
{
    *report = NULL;
    FDL_TRY(check_usable(iterator, error));
    return fdl_tree_report(iterator->tree, report, error);
}
