/* Converts a pipeline to JSON. Bindings for other languages use this to load YAML without a YAML
 * parser of their own. */
#include <jansson.h>

#include "api/params.h"
#include "core/error.h"
#include "io/json.h"
#include "ops/adapter.h"

static json_t *scalar_json(const fdl_scalar *scalar)
{
    return json_sprintf("%s%s%s", scalar->variable || scalar->text[0] == '$' ? "$" : "",
                        scalar->text, scalar->subpath ? scalar->subpath : "");
}

/* Returns NULL for a pointer argument, for text that is not UTF-8, and when out of memory. */
static json_t *argument_json(const fdl_argument *argument)
{
    if (!argument->scalars)
        return NULL;
    if (!argument->list && argument->scalar_count == 1)
        return scalar_json(argument->scalars);
    json_t *values = argument->keys ? json_object() : json_array();
    for (int i = 0; i < argument->scalar_count; i++) {
        json_t *value = scalar_json(&argument->scalars[i]);
        if (argument->keys)
            json_object_set_new(values, argument->keys[i].text, value);
        else
            json_array_append_new(values, value);
    }
    if (json_object_size(values) + json_array_size(values) == (size_t)argument->scalar_count)
        return values;
    json_decref(values);
    return NULL;
}

/* A user's join or batcher also takes its adapter's parameters. */
static fdl_status check_names(const fdl_descriptor *descriptor, const fdl_entry *entry,
                              fdl_error *error)
{
    fdl_arena arena = {0};
    fdl_status status = fdl_adapt(descriptor, &arena, &descriptor, error);
    if (status == FDL_OK)
        status = fdl_params_check_names(descriptor, entry, error);
    fdl_arena_free(&arena);
    return status;
}

static fdl_status append_entry(const fdl_pipeline *pipeline, const fdl_entry *entry, json_t *list,
                               fdl_error *error)
{
    const fdl_descriptor *descriptor = NULL;
    if (fdl_registry_find(entry->name.text, pipeline->registered, &descriptor, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "%s", entry->name.place);
    FDL_TRY(check_names(descriptor, entry, error));

    json_t *params = json_object();
    if (json_array_append_new(list, json_pack("[so]", entry->name.text, params)) != 0)
        return fdl_fail_memory(error);
    for (const fdl_argument *argument = entry->arguments; argument; argument = argument->next) {
        if (json_object_set_new(params, argument->name.text, argument_json(argument)) != 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "%s%s: %s: it is not text, or repeats a name",
                            argument->name.place, entry->name.text, argument->name.text);
    }
    return FDL_OK;
}

fdl_status fdl_pipeline_describe(const fdl_pipeline *pipeline, char **json, fdl_error *error)
{
    *json = NULL;
    if (!pipeline)
        return fdl_fail_memory(error);
    if (pipeline->status != FDL_OK)
        return fdl_fail(error, pipeline->status, "%s", pipeline->error.message);
    json_t *list = json_array();
    fdl_status status = FDL_OK;
    for (int id = 0; id < pipeline->entry_count && status == FDL_OK; id++)
        status = append_entry(pipeline, &pipeline->entries[id], list, error);
    if (status == FDL_OK && !(*json = fdl_json_dump(list, JSON_COMPACT)))
        status = fdl_fail_memory(error);
    json_decref(list);
    return status;
}
