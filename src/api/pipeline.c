/* The public functions that build a pipeline, one call at a time. */
#include "api/pipeline.h"

#include <feedline/arrow.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/sized.h"
#include "core/error.h"
#include "core/number.h"
#include "core/operator.h"
#include "ops/sources/arrays.h"

/* Evaluates `call` and stores its status in the pipeline, unless an earlier call has failed. */
#define BUILD(pipeline, call)             \
    do {                                  \
        if (fdl_pipeline_is_ok(pipeline)) \
            (pipeline)->status = (call);  \
    } while (0)

fdl_pipeline *fdl_pipeline_new(void)
{
    return calloc(1, sizeof(fdl_pipeline));
}

void fdl_pipeline_free(fdl_pipeline *pipeline)
{
    if (pipeline)
        fdl_arena_free(&pipeline->arena);
    free(pipeline);
}

fdl_status fdl_pipeline_append(fdl_pipeline *pipeline, fdl_scalar name, fdl_error *error)
{
    if (pipeline->entry_count == FDL_MAX_OPERATORS)
        return fdl_fail(error, FDL_ERROR_USAGE, "%sa pipeline has at most %d operators", name.place,
                        FDL_MAX_OPERATORS);
    if (pipeline->entry_count == pipeline->entry_capacity) {
        const int capacity = 2 * pipeline->entry_count + 16;
        fdl_entry *entries = fdl_arena_zeroed(&pipeline->arena, (size_t)capacity, sizeof *entries);
        if (!entries)
            return fdl_fail_memory(error);
        for (int id = 0; id < pipeline->entry_count; id++)
            entries[id] = pipeline->entries[id];
        pipeline->entries = entries;
        pipeline->entry_capacity = capacity;
    }
    pipeline->entries[pipeline->entry_count++] = (fdl_entry){name};
    return FDL_OK;
}

fdl_status fdl_pipeline_add_argument(fdl_pipeline *pipeline, fdl_argument argument,
                                     fdl_error *error)
{
    if (pipeline->entry_count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is set before any operator is added",
                        argument.name.text);
    fdl_entry *entry = &pipeline->entries[pipeline->entry_count - 1];
    fdl_argument **end = &entry->arguments;
    for (; *end; end = &(*end)->next) {
        if (strcmp((*end)->name.text, argument.name.text) == 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "%s%s: '%s' is given twice",
                            argument.name.place, entry->name.text, argument.name.text);
    }
    *end = fdl_arena_copy(&pipeline->arena, &argument, sizeof argument);
    return *end ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status copy_scalar(fdl_pipeline *pipeline, const char *text, const char *role,
                              fdl_scalar *scalar)
{
    *scalar = (fdl_scalar){text ? fdl_arena_text(&pipeline->arena, text) : "", ""};
    if (!text)
        return fdl_fail(&pipeline->error, FDL_ERROR_USAGE, "NULL was given for %s", role);
    return scalar->text ? FDL_OK : fdl_fail_memory(&pipeline->error);
}

static fdl_status define_variable(fdl_pipeline *pipeline, const char *name, const char *value)
{
    fdl_scalar name_copy, value_copy;
    FDL_TRY(copy_scalar(pipeline, name, "a variable's name", &name_copy));
    FDL_TRY(copy_scalar(pipeline, value, name, &value_copy));
    const fdl_variable variable = {pipeline->variables, name_copy.text, value_copy.text};
    pipeline->variables = fdl_arena_copy(&pipeline->arena, &variable, sizeof variable);
    return pipeline->variables ? FDL_OK : fdl_fail_memory(&pipeline->error);
}

void fdl_pipeline_define(fdl_pipeline *pipeline, const char *name, const char *value)
{
    BUILD(pipeline, define_variable(pipeline, name, value));
}

static int last_id(const fdl_pipeline *pipeline)
{
    return fdl_pipeline_is_ok(pipeline) ? pipeline->entry_count - 1 : -1;
}

static fdl_status add_operator(fdl_pipeline *pipeline, const char *name)
{
    fdl_scalar scalar;
    FDL_TRY(copy_scalar(pipeline, name, "an operator's name", &scalar));
    return fdl_pipeline_append(pipeline, scalar, &pipeline->error);
}

int fdl_pipeline_add(fdl_pipeline *pipeline, const char *name)
{
    BUILD(pipeline, add_operator(pipeline, name));
    return last_id(pipeline);
}

static fdl_status set_parameter(fdl_pipeline *pipeline, const char *name, fdl_argument argument,
                                const char *const *values)
{
    FDL_TRY(copy_scalar(pipeline, name, "a parameter's name", &argument.name));
    if (!argument.pointer) {
        const int count = argument.scalar_count = FDL_MAX(argument.scalar_count, 0);
        fdl_scalar *scalars = fdl_arena_zeroed(&pipeline->arena, (size_t)count, sizeof *scalars);
        if (!scalars)
            return fdl_fail_memory(&pipeline->error);
        for (int i = 0; i < count; i++)
            FDL_TRY(copy_scalar(pipeline, values ? values[i] : NULL, name, &scalars[i]));
        argument.scalars = scalars;
    }
    return fdl_pipeline_add_argument(pipeline, argument, &pipeline->error);
}

void fdl_pipeline_set(fdl_pipeline *pipeline, const char *name, const char *value)
{
    BUILD(pipeline, set_parameter(pipeline, name, (fdl_argument){.scalar_count = 1}, &value));
}

void fdl_pipeline_set_int(fdl_pipeline *pipeline, const char *name, int64_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, value);
    fdl_pipeline_set(pipeline, name, text);
}

void fdl_pipeline_set_float(fdl_pipeline *pipeline, const char *name, double value)
{
    fdl_pipeline_set(pipeline, name, fdl_format_float(value).text);
}

void fdl_pipeline_set_list(fdl_pipeline *pipeline, const char *name, const char *const *values,
                           int count)
{
    BUILD(pipeline, set_parameter(pipeline, name,
                                  (fdl_argument){.scalar_count = count, .list = true}, values));
}

void fdl_pipeline_set_pointer(fdl_pipeline *pipeline, const char *name, void *value)
{
    BUILD(pipeline,
          set_parameter(pipeline, name, (fdl_argument){.scalar_count = 1, .pointer = value}, NULL));
}

static fdl_status add_arrays(fdl_pipeline *pipeline, int64_t record_count, const fdl_array *arrays,
                             int array_count)
{
    fdl_error *error = &pipeline->error;
    if (!arrays || array_count < 1)
        return fdl_fail(error, FDL_ERROR_USAGE, "arrays: there must be at least one");
    fdl_array *copy = fdl_arena_copy(&pipeline->arena, arrays, (size_t)array_count * sizeof *copy);
    const fdl_array_set given = {record_count, copy, array_count};
    void *array_set = fdl_arena_copy(&pipeline->arena, &given, sizeof given);
    if (!copy || !array_set)
        return fdl_fail_memory(error);
    for (int i = 0; i < array_count; i++)
        FDL_TRY(fdl_column_copy(&copy[i].column, &arrays[i].column, &pipeline->arena, error));
    FDL_TRY(add_operator(pipeline, "arrays"));
    return set_parameter(pipeline, "arrays", (fdl_argument){.pointer = array_set}, NULL);
}

int fdl_pipeline_add_arrays(fdl_pipeline *pipeline, int64_t record_count, const fdl_array *arrays,
                            int array_count)
{
    BUILD(pipeline, add_arrays(pipeline, record_count, arrays, array_count));
    return last_id(pipeline);
}

static fdl_status add_arrow(fdl_pipeline *pipeline, const fdl_arrow_source *given)
{
    fdl_error *error = &pipeline->error;
    fdl_arrow_source *copy = fdl_arena_zeroed(&pipeline->arena, 1, sizeof *copy);
    if (!copy)
        return fdl_fail_memory(error);
    if (given)
        FDL_TRY(fdl_read_sized(copy, sizeof *copy, given, "fdl_arrow_source", error));
    if (!copy->open)
        return fdl_fail(error, FDL_ERROR_USAGE, "arrow: the source needs `open`");
    FDL_TRY(add_operator(pipeline, "arrow"));
    return set_parameter(pipeline, "table", (fdl_argument){.pointer = copy}, NULL);
}

int fdl_pipeline_add_arrow(fdl_pipeline *pipeline, const fdl_arrow_source *source)
{
    BUILD(pipeline, add_arrow(pipeline, source));
    return last_id(pipeline);
}

static fdl_status add_callback(fdl_pipeline *pipeline, const char *name, const fdl_callback *given)
{
    fdl_error *error = &pipeline->error;
    fdl_callback *copy = fdl_arena_zeroed(&pipeline->arena, 1, sizeof *copy);
    if (!copy)
        return fdl_fail_memory(error);
    if (given)
        FDL_TRY(fdl_read_sized(copy, sizeof *copy, given, "fdl_callback", error));
    if (!(copy->run || copy->run_chunk) || copy->column_count < 0 ||
        (copy->column_count > 0 && !copy->columns))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s: the callback needs `run`, and as many columns as it counts", name);

    fdl_column *columns =
        fdl_arena_zeroed(&pipeline->arena, (size_t)copy->column_count, sizeof *columns);
    if (!columns)
        return fdl_fail_memory(error);
    for (int i = 0; i < copy->column_count; i++)
        FDL_TRY(fdl_column_copy(&columns[i], &copy->columns[i], &pipeline->arena, error));
    copy->columns = columns;
    if (copy->name && !(copy->name = fdl_arena_text(&pipeline->arena, copy->name)))
        return fdl_fail_memory(error);
    FDL_TRY(add_operator(pipeline, name));
    return set_parameter(pipeline, "function", (fdl_argument){.pointer = copy}, NULL);
}

int fdl_pipeline_add_source(fdl_pipeline *pipeline, int64_t record_count,
                            const fdl_callback *callback)
{
    BUILD(pipeline, add_callback(pipeline, "callback", callback));
    fdl_pipeline_set_int(pipeline, "count", record_count);
    return last_id(pipeline);
}

int fdl_pipeline_add_map(fdl_pipeline *pipeline, const fdl_callback *callback)
{
    BUILD(pipeline, add_callback(pipeline, "map", callback));
    return last_id(pipeline);
}

int fdl_pipeline_add_filter(fdl_pipeline *pipeline, const fdl_callback *callback)
{
    BUILD(pipeline, add_callback(pipeline, "filter", callback));
    return last_id(pipeline);
}

int fdl_pipeline_add_flat_map(fdl_pipeline *pipeline, const fdl_callback *callback)
{
    BUILD(pipeline, add_callback(pipeline, "flat_map", callback));
    return last_id(pipeline);
}

/* Whether the descriptor has the functions that its kind needs, and none that its kind forbids. */
static bool has_required_functions(const fdl_descriptor *descriptor)
{
    const bool runs = descriptor->run || descriptor->run_chunk;
    switch (descriptor->kind) {
    case FDL_TRANSFORM:
        return true;
    case FDL_SOURCE:
        return descriptor->open && runs;
    case FDL_EXPANDER:
        return descriptor->run && !descriptor->run_chunk;
    case FDL_SHARD_OPERATOR:
        return descriptor->execute && !runs;
    case FDL_JOIN:
        return descriptor->join.pick && !runs;
    case FDL_BATCHER:
        return descriptor->batcher.fits && !runs;
    default:
        return false;
    }
}

static fdl_status check_descriptor(const fdl_descriptor *descriptor, fdl_error *error)
{
    if (!descriptor->name)
        return fdl_fail(error, FDL_ERROR_USAGE, "a descriptor needs a name");
    if (!has_required_functions(descriptor))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s: register a transform, a source with `open` and `run`, an expander "
                        "with `run`, or a shard operator with `execute` and no `run`; or a join "
                        "with `join.pick`, or a batcher with `batcher.fits`, which have no `run` "
                        "either",
                        descriptor->name);
    for (const fdl_param *param = descriptor->params; param && param->name; param++) {
        const size_t size = param->max_count > 0 ? sizeof(fdl_list) : fdl_param_size(param->type);
        if (param->offset + size > descriptor->state_size)
            return fdl_fail(error, FDL_ERROR_USAGE, "%s: parameter '%s' lies outside state_size",
                            descriptor->name, param->name);
        if (param->type > FDL_PARAM_POINTER || (param->type == FDL_PARAM_CHOICE && !param->choices))
            return fdl_fail(error, FDL_ERROR_USAGE, "%s: parameter '%s' has no valid type",
                            descriptor->name, param->name);
    }
    return FDL_OK;
}

static fdl_status register_descriptor(fdl_pipeline *pipeline, const fdl_descriptor *given)
{
    fdl_error *error = &pipeline->error;
    fdl_registered entry = {pipeline->registered};
    const fdl_descriptor *descriptor = &entry.descriptor;
    if (given)
        FDL_TRY(fdl_read_sized(&entry.descriptor, sizeof *given, given, "fdl_descriptor", error));
    FDL_TRY(check_descriptor(descriptor, error));
    pipeline->registered = fdl_arena_copy(&pipeline->arena, &entry, sizeof entry);
    return pipeline->registered ? FDL_OK : fdl_fail_memory(error);
}

void fdl_pipeline_register(fdl_pipeline *pipeline, const fdl_descriptor *descriptor)
{
    BUILD(pipeline, register_descriptor(pipeline, descriptor));
}
