#include "api/params.h"

#include <string.h>
#include <strings.h>

#include "api/variables.h"
#include "core/base.h"
#include "core/error.h"
#include "core/name_index.h"
#include "core/number.h"
#include "core/suggest.h"

/* The context for binding one parameter of one operator. */
typedef struct binding {
    fdl_operator *op;
    const fdl_param *param;
    const fdl_variable *variables;
    const char *place;  /* "file:line:column: " of the text that is being parsed */
    bool knows_columns; /* of the operator's input */
    fdl_error *error;
} binding;

static fdl_status read_bool(const char *text, bool *field, fdl_error *error)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < FDL_LENGTH(spellings); i++) {
        *field = i % 2;
        if (strcasecmp(text, spellings[i]) == 0)
            return FDL_OK;
    }
    return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is neither true nor false", text);
}

static fdl_status read_number(const fdl_param *param, const char *text, void *field,
                              fdl_error *error)
{
    const bool is_integer = param->type != FDL_PARAM_FLOAT;
    if (is_integer ? !fdl_parse_int(text, field) : !fdl_parse_float(text, field))
        return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is not a %s", text,
                        is_integer ? "whole number" : "number");
    const double number = is_integer ? (double)*(int64_t *)field : *(double *)field;
    if ((param->min == 0 && param->max == 0) ||
        (number >= param->min && (number <= param->max || param->max == 0)))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "%s is %s than %s. %s", text,
                    number < param->min ? "less" : "more",
                    fdl_format_float(number < param->min ? param->min : param->max).text,
                    param->help ? param->help : "");
}

static fdl_status read_choice(const fdl_param *param, const char *text, int *field,
                              fdl_error *error)
{
    fdl_suggestion suggestion = {text};
    bool as_bool = false;
    const char *canonical = read_bool(text, &as_bool, NULL) != FDL_OK ? text
                            : as_bool                                 ? "true"
                                                                      : "false";
    for (*field = 0; param->choices[*field]; ++*field) {
        if (strcasecmp(text, param->choices[*field]) == 0 ||
            strcmp(canonical, param->choices[*field]) == 0)
            return FDL_OK;
        fdl_suggestion_offer(&suggestion, param->choices[*field]);
    }
    fdl_fail(error, FDL_ERROR_USAGE, "'%s' is not a choice", text);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status read_value(const binding *self, const char *text, void *field)
{
    switch (self->param->type) {
    case FDL_PARAM_BOOL:
        return read_bool(text, field, self->error);
    case FDL_PARAM_INT:
    case FDL_PARAM_INPUTS:
    case FDL_PARAM_FLOAT:
        return read_number(self->param, text, field, self->error);
    case FDL_PARAM_CHOICE:
        return read_choice(self->param, text, field, self->error);
    case FDL_PARAM_COLUMN:
        return fdl_schema_require(&self->op->schema, text, field, self->error);
    case FDL_PARAM_TEXT:
        if (!text[0])
            return fdl_fail(self->error, FDL_ERROR_USAGE, "it is empty");
        *(const char **)field = fdl_arena_text(&self->op->arena, text);
        return *(const char **)field ? FDL_OK : fdl_fail_memory(self->error);
    default:
        return fdl_fail(self->error, FDL_ERROR_USAGE, "it can be given only by a program");
    }
}

static fdl_status resolve(binding *self, const fdl_scalar *scalar, const char **text)
{
    self->place = scalar->place;
    *text = fdl_scalar_value(scalar, self->variables, &self->op->arena);
    return *text ? FDL_OK : fdl_fail_memory(self->error);
}

/* Returns the text up to the first separator, trimmed of spaces, and advances `*rest` past it. */
static char *next_value(char **rest, const char *separators)
{
    char *value = strsep(rest, separators);
    value += strspn(value, " ");
    for (char *end = strchr(value, '\0'); end > value && end[-1] == ' ';)
        *--end = '\0';
    return value;
}

/* Finds the text of entry `index` of a list. For a mapping, also stores the entry's name. */
static fdl_status read_entry(binding *self, const fdl_argument *argument, char **rest, int index,
                             const char **names, const char **text)
{
    char *entry = *rest ? next_value(rest, ",") : NULL;
    const char *name = argument->keys ? argument->keys[index].text : NULL;
    if (entry && self->param->named)
        name = next_value(&entry, "=:");
    if (entry)
        *text = next_value(&entry, "");
    else if (argument->list)
        FDL_TRY(resolve(self, &argument->scalars[index], text));
    if (!self->param->named)
        return name ? fdl_fail(self->error, FDL_ERROR_USAGE, "it takes a list, not a mapping")
                    : FDL_OK;

    if (self->param->names_optional) {
        name = name ? name : *text;
        *text = *text ? *text : name;
    }
    if (!name || !name[0] || !*text)
        return fdl_fail(self->error, FDL_ERROR_USAGE,
                        "it takes names with values, as in {a: 1, b: 2}");
    names[index] = fdl_arena_text(&self->op->arena, name);
    return names[index] ? FDL_OK : fdl_fail_memory(self->error);
}

static fdl_status refuse_repeated_names(const binding *self, const fdl_list *list)
{
    fdl_name_index seen;
    if (!fdl_name_index_init(&seen, list->count, &self->op->arena))
        return fdl_fail_memory(self->error);
    for (int i = 0; i < list->count; i++) {
        if (!fdl_name_index_add(&seen, list->names[i], i))
            return fdl_fail(self->error, FDL_ERROR_USAGE, "'%s' is given twice", list->names[i]);
    }
    return FDL_OK;
}

static fdl_status read_list(binding *self, const fdl_argument *argument, fdl_list *list)
{
    fdl_arena *arena = &self->op->arena;
    char *rest = NULL;
    list->count = argument->scalar_count;
    if (!argument->list) {
        const char *text = NULL;
        FDL_TRY(resolve(self, argument->scalars, &text));
        list->unsplit = fdl_arena_text(arena, text);
        rest = fdl_arena_text(arena, text);
        if (!list->unsplit || !rest)
            return fdl_fail_memory(self->error);
        for (; (text = strchr(text, ',')); text++)
            list->count++;
    }
    if (list->count > self->param->max_count)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "it takes at most %d values, not %d",
                        self->param->max_count, list->count);

    const size_t size = fdl_param_size(self->param->type);
    char *values = fdl_arena_zeroed(arena, (size_t)list->count, size);
    const char **names =
        fdl_arena_zeroed(arena, self->param->named ? (size_t)list->count : 0, sizeof *names);
    if (!values || !names)
        return fdl_fail_memory(self->error);
    list->names = self->param->named ? names : NULL;
    list->ints = (const int64_t *)values;
    for (int i = 0; i < list->count; i++) {
        const char *text = NULL;
        FDL_TRY(read_entry(self, argument, &rest, i, names, &text));
        FDL_TRY(read_value(self, text, values + (size_t)i * size));
    }
    return list->names ? refuse_repeated_names(self, list) : FDL_OK;
}

static fdl_status read_argument(binding *self, const fdl_argument *argument, void *field)
{
    if (!argument->scalars) {
        if (self->param->type != FDL_PARAM_POINTER)
            return fdl_fail(self->error, FDL_ERROR_USAGE, "it does not take a pointer");
        *(void **)field = argument->pointer;
        return FDL_OK;
    }
    if (argument->scalar_count == 0)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "it has no value");
    if (self->param->max_count > 0)
        return read_list(self, argument, field);
    if (argument->list)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "it takes one value, not a list");
    const char *text = NULL;
    FDL_TRY(resolve(self, argument->scalars, &text));
    return read_value(self, text, field);
}

/* If there is only one column, that column is the default for a COLUMN parameter. */
static const char *default_text(const fdl_operator *op, const fdl_param *param)
{
    if (param->type == FDL_PARAM_COLUMN && param->fallback && op->schema.count == 1)
        return fdl_schema_at(&op->schema, 0)->column.name;
    return param->fallback;
}

static fdl_status bind_param(binding *self, const fdl_entry *entry, void *state)
{
    const fdl_param *param = self->param;
    const fdl_argument *argument = entry->arguments;
    while (argument && strcmp(argument->name.text, param->name) != 0)
        argument = argument->next;

    const fdl_scalar scalar = {default_text(self->op, param), entry->name.place};
    const fdl_argument fallback = {.name = scalar, .scalars = &scalar, .scalar_count = 1};
    if (!argument && param->required) {
        fdl_error_set(self->error, "it needs '%s'. %s", param->name,
                      param->help ? param->help : "");
        return fdl_operator_blame(self->op, FDL_ERROR_USAGE, self->error);
    }
    if (!argument && !scalar.text) {
        if (param->type == FDL_PARAM_COLUMN && param->max_count == 0)
            *(int *)((char *)state + param->offset) = -1;
        return FDL_OK;
    }

    if (param->type == FDL_PARAM_COLUMN && !self->knows_columns)
        return FDL_OK;

    argument = argument ? argument : &fallback;
    self->place = argument->name.place;
    const fdl_status status = read_argument(self, argument, (char *)state + param->offset);
    if (status == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(self->error, status, "%s%s: %s: ", self->place, entry->name.text,
                           param->name);
}

static fdl_status bind_params(binding *self, const fdl_entry *entry, const fdl_param *params,
                              void *state)
{
    for (self->param = params; params && self->param->name; self->param++) {
        if (!self->knows_columns || self->param->type == FDL_PARAM_COLUMN)
            FDL_TRY(bind_param(self, entry, state));
    }
    return FDL_OK;
}

static bool is_param(const fdl_param *params, fdl_suggestion *suggestion)
{
    for (; params && params->name; params++) {
        if (strcmp(params->name, suggestion->typed) == 0)
            return true;
        fdl_suggestion_offer(suggestion, params->name);
    }
    return false;
}

fdl_status fdl_params_check_names(const fdl_descriptor *descriptor, const fdl_entry *entry,
                                  fdl_error *error)
{
    for (const fdl_argument *argument = entry->arguments; argument; argument = argument->next) {
        const char *name = argument->name.text;
        fdl_suggestion suggestion = {name};
        if (is_param(descriptor->params, &suggestion) || is_param(fdl_common_params(), &suggestion))
            continue;
        fdl_error_set(error, "%s%s: there is no parameter '%s'", argument->name.place,
                      entry->name.text, name);
        if (strpbrk(name, ":="))
            fdl_error_append(error, "; write 'name: value', with a colon and a space");
        else
            fdl_suggestion_append(&suggestion, error);
        return FDL_ERROR_USAGE;
    }
    return FDL_OK;
}

fdl_status fdl_params_bind(fdl_operator *op, const fdl_entry *entry, const fdl_variable *variables,
                           fdl_error *error)
{
    FDL_TRY(fdl_params_check_names(op->descriptor, entry, error));
    binding self = {op, .variables = variables, .error = error};
    op->common.on_error = FDL_ON_ERROR_UNSET;
    FDL_TRY(bind_params(&self, entry, fdl_common_params(), &op->common));
    return bind_params(&self, entry, op->descriptor->params, op->state);
}

fdl_status fdl_params_bind_columns(fdl_operator *op, const fdl_entry *entry,
                                   const fdl_variable *variables, fdl_error *error)
{
    binding self = {op, .variables = variables, .knows_columns = true, .error = error};
    return bind_params(&self, entry, op->descriptor->params, op->state);
}
