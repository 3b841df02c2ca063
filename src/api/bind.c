#include "api/bind.h"

#include <string.h>

#include "api/identity.h"
#include "api/params.h"
#include "core/error.h"
#include "engine/run/content.h"
#include "io/folder.h"
#include "ops/adapter.h"

enum {
    MAX_SOURCES_WITH_OWN_CLIENTS = 32, /* each client has its own threads and file descriptors */
};

static bool is_builtin(const fdl_descriptor *descriptor)
{
    const fdl_descriptor *const *known = fdl_descriptors();
    while (*known && *known != descriptor)
        known++;
    return *known != NULL;
}

static bool is_join(const fdl_operator *op)
{
    const fdl_param *first = op->descriptor->params;
    return first && first->name && first->type == FDL_PARAM_INPUTS;
}

/* Links an operator to its inputs. Operators are listed after their inputs. So an operator's inputs
 * are the most recent subtrees that have no parent yet. */
static fdl_status link_inputs(const fdl_entry *entry, fdl_operator *op, fdl_error *error)
{
    const bool starts_branch = op->descriptor->kind == FDL_SOURCE || is_join(op);
    op->input_count =
        is_join(op) ? (int)*(const int64_t *)((char *)op->state + op->descriptor->params->offset)
                    : !starts_branch;
    if (!starts_branch && (op->id == 0 || entry->place == FDL_FIRST_OF_INPUT))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "a pipeline starts with a source, such as image_folder");
    if (starts_branch && entry->place == FDL_AFTER_ANOTHER)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "a pipeline has one source or join, at its start; list several under "
                        "`inputs` of concat, mix or zip");

    op->inputs = fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof(fdl_operator *));
    op->node.input_ends =
        fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof *op->node.input_ends);
    if (!op->inputs || !op->node.input_ends)
        return fdl_fail_memory(error);
    op->node.first = op->id;
    for (int i = op->input_count; i-- > 0;) {
        if (op->node.first == 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "fewer than %d pipelines come before it",
                            op->input_count);
        op->inputs[i] = &op->run->operators[op->node.first - 1];
        op->inputs[i]->parent = op;
        op->node.input_ends[i] = op->node.first;
        op->node.first = op->inputs[i]->node.first;
        op->node.depth = FDL_MAX(op->node.depth, op->inputs[i]->node.depth);
    }
    if (++op->node.depth > FDL_MAX_DEPTH)
        return fdl_fail(error, FDL_ERROR_USAGE, "a sample may go through at most %d operators",
                        FDL_MAX_DEPTH);
    op->node.branches_so_far = (op->id > 0 ? op[-1].node.branches_so_far : 0) + starts_branch;
    op->node.sources_so_far =
        (op->id > 0 ? op[-1].node.sources_so_far : 0) + (op->input_count == 0);
    op->node.branch = starts_branch ? op->id : op->inputs[0]->node.branch;
    op->run->operators[op->node.branch].node.branch_end = op->id + 1;
    return FDL_OK;
}

static fdl_status bind_operator(const fdl_pipeline *pipeline, fdl_operator *op, fdl_error *error)
{
    const fdl_entry *entry = &pipeline->entries[op->id];
    const fdl_descriptor *descriptor = NULL;
    if (fdl_registry_find(entry->name.text, pipeline->registered, &descriptor, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "%s", entry->name.place);
    const bool is_users = !is_builtin(descriptor);
    if (is_users)
        FDL_TRY(fdl_adapt(descriptor, &op->arena, &descriptor, error));
    op->place = fdl_arena_text(&op->arena, entry->name.place);
    if (!op->place)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_operator_init(op, descriptor, error));
    FDL_TRY(fdl_params_bind(op, entry, pipeline->variables, error));
    if (descriptor->flags_for)
        op->flags |= descriptor->flags_for(op->state) & (is_users ? FDL_PUBLIC_FLAGS : ~0U);
    if (is_join(op) && !(op->as_join = fdl_arena_zeroed(&op->arena, 1, sizeof *op->as_join)))
        return fdl_fail_memory(error);
    const fdl_status status = link_inputs(entry, op, error);
    return status == FDL_OK ? FDL_OK : fdl_operator_blame(op, status, error);
}

static fdl_status bind_source(fdl_operator *source, const fdl_names *paths, fdl_error *error)
{
    fdl_scalar *scalars = fdl_arena_zeroed(&source->arena, (size_t)paths->count, sizeof *scalars);
    if (!scalars)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < paths->count; i++)
        scalars[i] = (fdl_scalar){fdl_names_at(paths, i), ""};
    fdl_argument path = {
        .name = {"path", ""}, .scalars = scalars, .scalar_count = (int)paths->count, .list = true};
    const fdl_entry entry = {.name = {source->name, ""}, .arguments = &path};
    return fdl_params_bind(source, &entry, NULL, error);
}

static fdl_status bind_columns(const fdl_pipeline *pipeline, fdl_operator *op, uint64_t *hash,
                               fdl_error *error)
{
    FDL_TRY(fdl_params_bind_columns(op, &pipeline->entries[op->id], pipeline->variables, error));
    *hash = fdl_hash_params(op, *hash);
    return op->descriptor->kind == FDL_TRANSFORM ? FDL_OK : fdl_identify_by_params(op, error);
}

/* Counts the operators that share each built-in descriptor, because they divide their default
 * memory among them. */
static void count_same_descriptors(const fdl_run *run)
{
    fdl_operator *const end = run->operators + run->operator_count;
    for (const fdl_descriptor *const *descriptor = fdl_descriptors(); *descriptor; descriptor++) {
        size_t count = 0;
        for (const fdl_operator *op = run->operators; op < end; op++)
            count += op->descriptor == *descriptor;
        for (fdl_operator *op = run->operators; count > 1 && op < end; op++) {
            if (op->descriptor == *descriptor)
                op->node.same_kind_count = count;
        }
    }
}

static fdl_on_error first_on_error(const fdl_run *run)
{
    for (int id = 0; id < run->operator_count; id++) {
        if (run->operators[id].common.on_error != FDL_ON_ERROR_UNSET)
            return run->operators[id].common.on_error;
    }
    return FDL_ON_ERROR_FAIL;
}

fdl_status fdl_bind(const fdl_pipeline *pipeline, fdl_plan *plan, fdl_error *error)
{
    fdl_run *run = &plan->run;
    const int count = pipeline->entry_count;
    if (count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "the pipeline has no operators");
    FDL_TRY(fdl_pipeline_check_variables(pipeline, error));
    run->operators = fdl_arena_zeroed(&plan->arena, (size_t)count, sizeof *run->operators);
    plan->task_lists = fdl_task_lists_new(count);
    run->resolver = plan->task_lists ? fdl_resolver_new(plan->task_lists, 0, count) : NULL;
    if (!run->operators || !run->resolver)
        return fdl_fail_memory(error);
    run->operator_count = count;
    run->device_choice = &plan->device_choice;
    run->hash_records = fdl_content_hash_records;
    run->bind_source = bind_source;

    for (int id = 0; id < count; id++) {
        run->operators[id].id = id;
        run->operators[id].run = run;
        FDL_TRY(bind_operator(pipeline, &run->operators[id], error));
    }
    if (fdl_plan_root(plan)->node.first > 0) {
        fdl_error_set(error, "a pipeline has one source; join several with concat, mix or zip");
        return fdl_operator_blame(&run->operators[fdl_plan_root(plan)->node.first], FDL_ERROR_USAGE,
                                  error);
    }
    count_same_descriptors(run);
    run->on_error = first_on_error(run);
    if (fdl_plan_root(plan)->node.sources_so_far > MAX_SOURCES_WITH_OWN_CLIENTS)
        run->shared_client = &plan->shared_client;
    plan->options.pipeline = pipeline;
    plan->options.bind_columns = bind_columns;
    return FDL_OK;
}
