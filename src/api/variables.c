#include "api/variables.h"

#include <string.h>

#include "core/blob.h"
#include "core/error.h"
#include "core/suggest.h"
#include "core/text.h"

enum {
    MAX_VARIABLES_IN_MESSAGE = 32, /* the most variables that one message names */
};

/* The most recent default, or the most recent given value, of this name. NULL if there is none. */
static const fdl_variable *find(const fdl_variable *variables, const char *name, bool is_default)
{
    while (variables && (variables->is_default != is_default || strcmp(variables->name, name) != 0))
        variables = variables->older;
    return variables;
}

/* A value that the caller gave overrides a default. */
static const fdl_variable *find_effective(const fdl_variable *variables, const char *name)
{
    const fdl_variable *given = find(variables, name, false);
    return given ? given : find(variables, name, true);
}

/* Returns NULL when out of memory. `start` may be NULL after an earlier allocation has failed. */
static const char *join(fdl_arena *arena, const char *start, const char *middle, const char *end)
{
    char *text =
        start ? fdl_arena_alloc(arena, strlen(start) + strlen(middle) + strlen(end) + 1) : NULL;
    if (text)
        stpcpy(stpcpy(stpcpy(text, start), middle), end);
    return text;
}

/* An empty value gets no subpath. It is then refused as empty, and $data/ does not turn into the
 * root folder. */
const char *fdl_scalar_value(const fdl_scalar *scalar, const fdl_variable *variables,
                             fdl_arena *arena)
{
    if (!scalar->variable)
        return scalar->text;
    const char *value = find_effective(variables, scalar->text)->value;
    if (!scalar->subpath || !value[0])
        return value;
    return join(arena, value, "", scalar->subpath + (value[strlen(value) - 1] == '/'));
}

/* Adding defaults. */

static bool starts_with_dot_folder(const char *path)
{
    const size_t dots = strspn(path, ".");
    return (dots == 1 || dots == 2) && (path[dots] == '/' || path[dots] == '\0');
}

static const char *resolve_path(const char *folder, const char *path, fdl_arena *arena)
{
    if (!folder || !starts_with_dot_folder(path))
        return path;
    char *start = fdl_arena_text(arena, folder);
    for (; start && starts_with_dot_folder(path); path += strspn(path, "/")) {
        char *slash = strrchr(start, '/');
        if (path[1] == '.' && slash)
            *slash = '\0';
        path += strspn(path, ".");
    }
    return start ? join(arena, start, path[0] || !start[0] ? "/" : "", path) : NULL;
}

static bool has_several_paths(const char *text)
{
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        if (starts_with_dot_folder(comma + 1 + strspn(comma + 1, " ")))
            return true;
    }
    return false;
}

static const char *problem_with(const fdl_argument *definition, int index)
{
    const fdl_scalar *scalar = &definition->scalars[index];
    if (scalar->variable)
        return "a default cannot use a variable";
    if (has_several_paths(scalar->text))
        return "write several paths as a list, such as [./a, ./b]";
    if (definition->list && strchr(scalar->text, ','))
        return "an item of a default's list cannot hold a comma";
    return NULL;
}

/* Formats a default as it would be typed on the command line: a,b for a list, and a=1,b=2 for a
 * mapping. */
static fdl_status format_default(const fdl_argument *definition, const char *folder,
                                 fdl_arena *arena, fdl_blob *text, fdl_error *error)
{
    for (int i = 0; i < definition->scalar_count; i++) {
        const char *problem = problem_with(definition, i);
        if (problem)
            return fdl_fail(error, FDL_ERROR_USAGE, "%s%s", definition->scalars[i].place, problem);
        const char *item = resolve_path(folder, definition->scalars[i].text, arena);
        if (item && definition->keys)
            item = join(arena, definition->keys[i].text, "=", item);
        if (!item)
            return fdl_fail_memory(error);
        FDL_TRY(fdl_blob_append(text, item, strlen(item), error));
        FDL_TRY(fdl_blob_append(text, i + 1 < definition->scalar_count ? "," : "", 1, error));
    }
    return FDL_OK;
}

fdl_status fdl_pipeline_add_default(fdl_pipeline *pipeline, const fdl_argument *definition,
                                    const char *folder, fdl_error *error)
{
    if (definition->scalar_count == 0) /* declared without a default, so the caller must give it */
        return FDL_OK;
    fdl_arena *arena = &pipeline->arena;
    fdl_blob text = {0};
    const fdl_status status = format_default(definition, folder, arena, &text, error);
    const fdl_variable variable = {pipeline->variables, definition->name.text,
                                   status == FDL_OK ? fdl_arena_text(arena, text.data) : NULL,
                                   .is_default = true};
    fdl_blob_free(&text);
    FDL_TRY(status);
    pipeline->variables = fdl_arena_copy(arena, &variable, sizeof variable);
    return variable.value && pipeline->variables ? FDL_OK : fdl_fail_memory(error);
}

/* Checking the variables against their uses. */

/* Iterates over the uses of variables in a pipeline. Set `pipeline`, and zero the other fields. */
typedef struct use_iterator {
    const fdl_pipeline *pipeline;
    int next_entry;
    const fdl_argument *argument;
    int next_word;
} use_iterator;

static const fdl_scalar *next_use(use_iterator *self)
{
    for (;;) {
        const fdl_argument *argument = self->argument;
        if (argument && argument->scalars && self->next_word < argument->scalar_count) {
            const fdl_scalar *scalar = &argument->scalars[self->next_word++];
            if (scalar->variable)
                return scalar;
        } else if (argument) {
            self->argument = argument->next;
            self->next_word = 0;
        } else if (self->next_entry < self->pipeline->entry_count) {
            self->argument = self->pipeline->entries[self->next_entry++].arguments;
        } else {
            return NULL;
        }
    }
}

static const fdl_scalar *first_use(const fdl_pipeline *pipeline, const char *name)
{
    use_iterator iterator = {pipeline};
    const fdl_scalar *scalar = next_use(&iterator);
    while (scalar && strcmp(scalar->text, name) != 0)
        scalar = next_use(&iterator);
    return scalar;
}

/* Lists the variables that have no value in the message. Returns whether there are any. */
static bool report_missing(const fdl_pipeline *pipeline, fdl_error *error)
{
    fdl_text names = {""}, assignments = {""};
    const char *place = NULL;
    int count = 0;
    use_iterator iterator = {pipeline};
    for (const fdl_scalar *scalar = NULL;
         count < MAX_VARIABLES_IN_MESSAGE && (scalar = next_use(&iterator));) {
        if (find_effective(pipeline->variables, scalar->text) ||
            first_use(pipeline, scalar->text) != scalar)
            continue;
        place = place ? place : scalar->place;
        fdl_text_append(&names, "%s'%s'", count++ > 0 ? ", " : "", scalar->text);
        fdl_text_append(&assignments, " %s=VALUE", scalar->text);
    }
    if (count > 0)
        fdl_error_append(error, "%sthe variable%s %s %s no value (give%s)", place,
                         count > 1 ? "s" : "", names.chars, count > 1 ? "have" : "has",
                         assignments.chars);
    return count > 0;
}

/* Suggests the variable that the user meant. Variables that were given a value are not
 * candidates. */
static void suggest_name(const fdl_pipeline *pipeline, const char *typed, fdl_error *error)
{
    fdl_suggestion suggestion = {typed};
    use_iterator iterator = {pipeline};
    int offered = 0;
    for (const fdl_scalar *scalar = NULL;
         offered < MAX_VARIABLES_IN_MESSAGE && (scalar = next_use(&iterator));) {
        if (find(pipeline->variables, scalar->text, false) ||
            first_use(pipeline, scalar->text) != scalar)
            continue;
        fdl_suggestion_offer(&suggestion, scalar->text);
        offered++;
    }
    fdl_suggestion_append(&suggestion, error);
}

static bool is_effective(const fdl_pipeline *pipeline, const fdl_variable *variable)
{
    return find_effective(pipeline->variables, variable->name) == variable;
}

/* Lists the given variables that the pipeline does not use, and returns whether there are any. An
 * unused value is probably a typo, and the run would not be the one that the user meant. */
static bool report_unused(const fdl_pipeline *pipeline, bool has_message, fdl_error *error)
{
    bool any = false;
    for (const fdl_variable *given = pipeline->variables; given; given = given->older) {
        if (given->is_default || first_use(pipeline, given->name) || !is_effective(pipeline, given))
            continue;
        fdl_error_append(error, "%sthe pipeline has no variable '%s'",
                         has_message || any ? "; " : "", given->name);
        suggest_name(pipeline, given->name, error);
        any = true;
    }
    return any;
}

/* A pipeline can be loaded from several files, which may give one variable different defaults. */
static fdl_status check_defaults_agree(const fdl_pipeline *pipeline, fdl_error *error)
{
    for (const fdl_variable *variable = pipeline->variables; variable; variable = variable->older) {
        const fdl_variable *chosen =
            variable->is_default ? find_effective(pipeline->variables, variable->name) : variable;
        if (chosen->is_default && strcmp(chosen->value, variable->value) != 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "the variable '%s' has two defaults; keep one, or give %s=VALUE",
                            variable->name, variable->name);
    }
    return FDL_OK;
}

fdl_status fdl_pipeline_check_variables(const fdl_pipeline *pipeline, fdl_error *error)
{
    if (!pipeline)
        return fdl_fail_memory(error);
    if (pipeline->status != FDL_OK)
        return fdl_fail(error, pipeline->status, "%s", pipeline->error.message);
    fdl_error problems = {""};
    const bool missing = report_missing(pipeline, &problems);
    if (report_unused(pipeline, missing, &problems) || missing)
        return fdl_fail(error, FDL_ERROR_USAGE, "%s", problems.message);
    return check_defaults_agree(pipeline, error);
}

bool fdl_pipeline_default(const fdl_pipeline *pipeline, int index, const char **name,
                          const char **value)
{
    if (!fdl_pipeline_is_ok(pipeline))
        return false;
    use_iterator iterator = {pipeline};
    for (const fdl_scalar *scalar = NULL; (scalar = next_use(&iterator));) {
        const fdl_variable *variable = find_effective(pipeline->variables, scalar->text);
        if (!variable || !variable->is_default || first_use(pipeline, scalar->text) != scalar ||
            index-- != 0)
            continue;
        *name = variable->name;
        *value = variable->value;
        return true;
    }
    return false;
}
