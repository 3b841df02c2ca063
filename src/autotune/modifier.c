#include "autotune/modifier.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"

typedef struct queue {
    fdl_request requests[FDL_REQUEST_QUEUE];
    int64_t numbers[FDL_REQUEST_QUEUE]; /* each request's place in the order of all requests */
    int first, count;
} queue;

struct fdl_modifier {
    fdl_tree *tree;
    const fdl_plan *plan;
    pthread_mutex_t lock; /* guards the rest */
    int64_t added;
    queue queues[]; /* by operator id */
};

/* The settings that result from a built-in request. */
static fdl_stage_settings with_request(fdl_stage_settings settings, const fdl_request *request)
{
    if (request->kind == FDL_SET_WORKERS)
        settings.workers = request->value;
    else if (request->kind == FDL_ADD_WORKERS)
        settings.workers += FDL_MIN(request->value, INT_MAX - settings.workers);
    else if (request->kind == FDL_SET_CONNECTOR)
        settings.connector = request->value;
    return settings;
}

static fdl_status apply(fdl_modifier *self, int stage, const fdl_request *request, fdl_error *error)
{
    fdl_stage_settings settings = with_request(fdl_tree_stage_settings(self->tree, stage), request);
    if (request->kind == FDL_ADD_WORKERS &&
        request->value != 0) /* earlier requests may have changed the count */
        settings.workers = FDL_CLAMP(settings.workers, 1, FDL_MAX_WORKERS);
    if (request->kind == FDL_OWN_REQUEST)
        FDL_TRY(request->apply(request, &settings, error));
    FDL_TRY(fdl_tree_check_stage(self->tree, stage, settings, error));
    fdl_tree_change_stage(self->tree, stage, settings);
    return FDL_OK;
}

/* The queue that has the stage's oldest request, if that was added before `end`; else NULL. */
static queue *find_oldest_locked(fdl_modifier *self, int stage, int64_t end)
{
    const fdl_stage_plan *plan = &self->plan->stages[stage];
    queue *oldest = NULL;
    for (queue *own = &self->queues[plan->first_operator]; own < &self->queues[plan->end_operator];
         own++) {
        if (own->count > 0 && own->numbers[own->first] < end) {
            oldest = own;
            end = own->numbers[own->first];
        }
    }
    return oldest;
}

/* Applies only the requests that are already queued, so that other hooks get to run. A request
 * that is added meanwhile wakes this callback again. */
static fdl_status apply_queued(void *context, const fdl_moment *moment, fdl_error *error)
{
    fdl_modifier *self = context;
    const int stage = fdl_plan_stage_of(self->plan, moment->operator_id);
    fdl_status status = FDL_OK;
    pthread_mutex_lock(&self->lock);
    const int64_t end = self->added;
    for (queue *own = NULL; status == FDL_OK && (own = find_oldest_locked(self, stage, end));) {
        const fdl_request request = own->requests[own->first];
        own->first = (own->first + 1) % FDL_REQUEST_QUEUE;
        own->count--;
        pthread_mutex_unlock(&self->lock);
        status = apply(self, stage, &request, error);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* A relative request that waits behind others cannot be checked yet. It is clamped to the
 * stage's range when it is applied. */
static fdl_status add_locked(fdl_modifier *self, int operator_id, const fdl_request *request,
                             fdl_stage_settings now, fdl_error *error)
{
    const int stage = fdl_plan_stage_of(self->plan, operator_id);
    fdl_stage_settings wanted = with_request(now, request);
    if (request->kind == FDL_ADD_WORKERS && find_oldest_locked(self, stage, self->added))
        wanted.workers = FDL_CLAMP(wanted.workers, 1, FDL_MAX_WORKERS);
    FDL_TRY(fdl_tree_check_stage(self->tree, stage, wanted, error));
    queue *own = &self->queues[operator_id];
    if (own->count == FDL_REQUEST_QUEUE)
        return fdl_fail(
            error, FDL_ERROR_USAGE,
            "the queue of operator %d is full: %d requests wait for a hook or a request to return",
            operator_id, FDL_REQUEST_QUEUE);
    const int slot = (own->first + own->count++) % FDL_REQUEST_QUEUE;
    own->requests[slot] = *request;
    own->numbers[slot] = self->added++;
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
    const fdl_stage_settings now =
        fdl_tree_stage_settings(modifier->tree, fdl_plan_stage_of(modifier->plan, operator_id));
    pthread_mutex_lock(&modifier->lock);
    const fdl_status status = add_locked(modifier, operator_id, request, now, error);
    pthread_mutex_unlock(&modifier->lock);
    if (status == FDL_OK)
        fdl_tree_wake_hooks(modifier->tree, operator_id);
    return status;
}
