#include "autotune/modifier.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"

typedef struct queue {
    fdl_request requests[FDL_REQUEST_QUEUE];
    int first, count;
} queue;

struct fdl_modifier {
    fdl_tree *tree;
    const fdl_plan *plan;
    pthread_mutex_t lock; /* guards the queues */
    queue queues[];       /* by operator id */
};

/* What a built-in request makes of the settings. */
static fdl_stage_settings with_request(fdl_stage_settings settings, const fdl_request *request)
{
    if (request->kind == FDL_SET_WORKERS)
        settings.workers = request->value;
    else if (request->kind == FDL_ADD_WORKERS)
        settings.workers += FDL_CLAMP(request->value, -FDL_MAX_CONNECTOR, FDL_MAX_CONNECTOR);
    else if (request->kind == FDL_SET_CONNECTOR)
        settings.connector = request->value;
    return settings;
}

static fdl_status apply(fdl_modifier *self, int stage, const fdl_request *request, fdl_error *error)
{
    fdl_stage_settings settings = with_request(fdl_tree_stage_settings(self->tree, stage), request);
    if (request->kind == FDL_ADD_WORKERS && request->value != 0) /* others may have come first */
        settings.workers = FDL_CLAMP(settings.workers, 1, FDL_MAX_WORKERS);
    if (request->kind == FDL_OWN_REQUEST)
        FDL_TRY(request->apply(request, &settings, error));
    FDL_TRY(fdl_tree_check_stage(self->tree, stage, settings, error));
    fdl_tree_change_stage(self->tree, stage, settings);
    return FDL_OK;
}

static bool take(fdl_modifier *self, int operator_id, fdl_request *request)
{
    queue *own = &self->queues[operator_id];
    pthread_mutex_lock(&self->lock);
    const bool taken = own->count > 0;
    if (taken) {
        *request = own->requests[own->first];
        own->first = (own->first + 1) % FDL_REQUEST_QUEUE;
        own->count--;
    }
    pthread_mutex_unlock(&self->lock);
    return taken;
}

static fdl_status apply_queued(void *context, const fdl_moment *moment, fdl_error *error)
{
    fdl_modifier *self = context;
    for (fdl_request request; take(self, moment->operator_id, &request);)
        FDL_TRY(apply(self, fdl_plan_stage_of(self->plan, moment->operator_id), &request, error));
    return FDL_OK;
}

fdl_status fdl_modifier_new(fdl_tree *tree, const fdl_plan *plan, fdl_modifier **modifier,
                            fdl_error *error)
{
    fdl_modifier *made = *modifier =
        calloc(1, sizeof *made + (size_t)plan->run.operator_count * sizeof(queue));
    if (!made)
        return fdl_fail_memory(error);
    made->tree = tree;
    made->plan = plan;
    pthread_mutex_init(&made->lock, NULL);
    for (int id = 0; id < plan->run.operator_count; id++)
        FDL_TRY(fdl_tree_attach(tree, id, &(fdl_hooks){.context = made}, apply_queued, error));
    return FDL_OK;
}

void fdl_modifier_free(fdl_modifier *modifier)
{
    if (modifier)
        pthread_mutex_destroy(&modifier->lock);
    free(modifier);
}

fdl_status fdl_modifier_add(fdl_modifier *modifier, int operator_id, const fdl_request *request,
                            fdl_error *error)
{
    if ((unsigned)request->kind > FDL_OWN_REQUEST ||
        (request->kind == FDL_OWN_REQUEST) != (request->apply != NULL))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "a request has a built-in kind, or FDL_OWN_REQUEST and `apply`");
    const int stage = fdl_plan_stage_of(modifier->plan, operator_id);
    const fdl_stage_settings wanted =
        with_request(fdl_tree_stage_settings(modifier->tree, stage), request);
    FDL_TRY(fdl_tree_check_stage(modifier->tree, stage, wanted, error));

    queue *own = &modifier->queues[operator_id];
    pthread_mutex_lock(&modifier->lock);
    const bool full = own->count == FDL_REQUEST_QUEUE;
    if (!full)
        own->requests[(own->first + own->count++) % FDL_REQUEST_QUEUE] = *request;
    pthread_mutex_unlock(&modifier->lock);
    if (full)
        return fdl_fail(
            error, FDL_ERROR_USAGE,
            "the queue of operator %d is full: %d requests wait for a hook or a request to return",
            operator_id, FDL_REQUEST_QUEUE);
    fdl_tree_wake_hooks(modifier->tree, operator_id);
    return FDL_OK;
}
