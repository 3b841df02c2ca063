#include "api/bind.h"

#include <string.h>

#include "api/params.h"
#include "core/error.h"
#include "core/suggest.h"

static bool is_builtin(const fdl_descriptor *descriptor)
{
    const fdl_descriptor *const *known = fdl_descriptors();
    while (*known && *known != descriptor)
        known++;
    return *known != NULL;
}

static fdl_status check_position(const fdl_operator *op, fdl_error *error)
{
    const bool source = op->descriptor.kind == FDL_SOURCE;
    if (source == (op->id == 0))
        return FDL_OK;
    fdl_fail(error, FDL_OK, "%s",
             source ? "a pipeline has one source, at its start"
                    : "a pipeline starts with a source, such as image_folder");
    return fdl_operator_blame(op, FDL_ERROR_USAGE, error);
}

static fdl_status prepare(const fdl_pipeline *pipeline, fdl_operator *op, fdl_error *error)
{
    const fdl_entry *entry = &pipeline->entries[op->id];
    const fdl_descriptor *descriptor = NULL;
    if (fdl_registry_find(entry->name.text, pipeline->registered, &descriptor, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "%s", entry->name.place);
    op->descriptor = *descriptor;
    op->checked = !is_builtin(descriptor);
    op->place = fdl_arena_text(&op->arena, entry->name.place);
    op->state = fdl_arena_zeroed(&op->arena, 1, descriptor->state_size);
    if (!op->place || !op->state)
        return fdl_fail_memory(error);
    FDL_TRY(check_position(op, error));
    return fdl_params_bind(op, entry, pipeline->variables, error);
}

static bool uses_variable(const fdl_entry *entry, fdl_suggestion *suggestion)
{
    for (const fdl_argument *argument = entry->arguments; argument; argument = argument->next) {
        for (int i = 0; argument->words && i < argument->word_count; i++) {
            const fdl_word *word = &argument->words[i];
            if (word->variable && strcmp(word->text, suggestion->typed) == 0)
                return true;
            if (word->variable)
                fdl_suggestion_offer(suggestion, word->text);
        }
    }
    return false;
}

/* A value that goes nowhere is a slip, and the run would not be the one that was meant. */
static fdl_status check_variables(const fdl_pipeline *pipeline, fdl_error *error)
{
    for (const fdl_variable *given = pipeline->variables; given; given = given->older) {
        fdl_suggestion suggestion = {given->name};
        bool used = false;
        for (int id = 0; id < pipeline->entry_count && !used; id++)
            used = uses_variable(&pipeline->entries[id], &suggestion);
        if (used)
            continue;
        fdl_fail(error, FDL_OK, "the pipeline has no variable '%s'", given->name);
        fdl_suggestion_append(&suggestion, error);
        return FDL_ERROR_USAGE;
    }
    return FDL_OK;
}

static fdl_status inherit(fdl_operator *op, fdl_error *error)
{
    op->length = FDL_VARIES;
    if (op->id == 0)
        return FDL_OK;
    const fdl_operator *input = op - 1;
    op->schema = input->schema;
    op->length = input->length;
    op->batched = input->batched;
    if (op->descriptor.kind == FDL_SHARD_OPERATOR && (op->batched || op->length == FDL_VARIES))
        return fdl_fail(error, FDL_ERROR_USAGE, "it chooses among a source's records, so %s",
                        op->batched ? "put it before batch" : "it cannot follow a stream");
    return fdl_schema_detach(&op->schema, &op->arena) ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status open_operator(const fdl_pipeline *pipeline, fdl_operator *op, fdl_error *error)
{
    fdl_status status = inherit(op, error);
    if (status == FDL_OK) {
        FDL_TRY(
            fdl_params_bind_columns(op, &pipeline->entries[op->id], pipeline->variables, error));
        status = fdl_operator_open(op, error);
    }
    return status == FDL_OK ? FDL_OK : fdl_operator_blame(op, status, error);
}

fdl_status fdl_bind(const fdl_pipeline *pipeline, fdl_isa isa, fdl_plan *plan, fdl_error *error)
{
    const int count = pipeline->entry_count;
    if (count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "the pipeline has no operators");
    plan->operators = fdl_arena_zeroed(&plan->arena, (size_t)count, sizeof *plan->operators);
    if (!plan->operators)
        return fdl_fail_memory(error);
    plan->operator_count = count;

    for (int id = 0; id < count; id++) {
        plan->operators[id].id = id;
        plan->operators[id].isa = isa;
        FDL_TRY(prepare(pipeline, &plan->operators[id], error));
    }
    FDL_TRY(check_variables(pipeline, error));
    for (int id = 0; id < count; id++)
        FDL_TRY(open_operator(pipeline, &plan->operators[id], error));
    return FDL_OK;
}
