#include "api/variables.h"

#include <string.h>

#include "core/blob.h"
#include "core/error.h"
#include "core/suggest.h"
#include "core/text.h"

enum {
    MAX_NAMED = 32, /* variables in one message */
};

/* The newest of that name and kind, or NULL. */
static const fdl_variable *find(const fdl_variable *variables, const char *name, bool is_default)
{
    while (variables && (variables->is_default != is_default || strcmp(variables->name, name) != 0))
        variables = variables->older;
    return variables;
}

static const fdl_variable *find_in_force(const fdl_variable *variables, const char *name)
{
    const fdl_variable *given = find(variables, name, false);
    return given ? given : find(variables, name, true);
}

/* NULL when out of memory, or if `start` is NULL for that reason. */
static const char *join(fdl_arena *arena, const char *start, const char *middle, const char *end)
{
    char *text =
        start ? fdl_arena_alloc(arena, strlen(start) + strlen(middle) + strlen(end) + 1) : NULL;
    if (text)
        stpcpy(stpcpy(stpcpy(text, start), middle), end);
    return text;
}

/* An empty value stays empty, so that it is refused and does not become the root folder. */
const char *fdl_word_value(const fdl_word *word, const fdl_variable *variables, fdl_arena *arena)
{
    if (!word->variable)
        return word->text;
    const char *value = find_in_force(variables, word->text)->value;
    if (!word->subpath || !value[0])
        return value;
    return join(arena, value, "", word->subpath + (value[strlen(value) - 1] == '/'));
}

/* Adding defaults. */

static bool starts_from_file(const char *path)
{
    const size_t dots = strspn(path, ".");
    return (dots == 1 || dots == 2) && (path[dots] == '/' || path[dots] == '\0');
}

static const char *path_from(const char *folder, const char *path, fdl_arena *arena)
{
    if (!folder || !starts_from_file(path))
        return path;
    char *start = fdl_arena_text(arena, folder);
    for (; start && starts_from_file(path); path += strspn(path, "/")) {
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
        if (starts_from_file(comma + 1 + strspn(comma + 1, " ")))
            return true;
    }
    return false;
}

static const char *problem_with(const fdl_argument *written, int index)
{
    const fdl_word *word = &written->words[index];
    if (word->variable)
        return "a default cannot use a variable";
    if (has_several_paths(word->text))
        return "write several paths as a list, such as [./a, ./b]";
    if (written->list && strchr(word->text, ','))
        return "an item of a default's list cannot hold a comma";
    return NULL;
}

/* A list or a mapping becomes the text that would give it on the command line: a,b or a=1,b=2. */
static fdl_status write_default(const fdl_argument *written, const char *folder, fdl_arena *arena,
                                fdl_blob *text, fdl_error *error)
{
    for (int i = 0; i < written->word_count; i++) {
        const char *problem = problem_with(written, i);
        if (problem)
            return fdl_fail(error, FDL_ERROR_USAGE, "%s%s", written->words[i].place, problem);
        const char *item = path_from(folder, written->words[i].text, arena);
        if (item && written->keys)
            item = join(arena, written->keys[i].text, "=", item);
        if (!item)
            return fdl_fail_memory(error);
        FDL_TRY(fdl_blob_append(text, item, strlen(item), error));
        FDL_TRY(fdl_blob_append(text, i + 1 < written->word_count ? "," : "", 1, error));
    }
    return FDL_OK;
}

fdl_status fdl_pipeline_add_default(fdl_pipeline *pipeline, const fdl_argument *written,
                                    const char *folder, fdl_error *error)
{
    if (written->word_count == 0) /* the file names the variable, and leaves it to the caller */
        return FDL_OK;
    fdl_arena *arena = &pipeline->arena;
    fdl_blob text = {0};
    const fdl_status status = write_default(written, folder, arena, &text, error);
    const fdl_variable variable = {pipeline->variables, written->name.text,
                                   status == FDL_OK ? fdl_arena_text(arena, text.data) : NULL,
                                   .is_default = true};
    fdl_blob_free(&text);
    FDL_TRY(status);
    pipeline->variables = fdl_arena_copy(arena, &variable, sizeof variable);
    return variable.value && pipeline->variables ? FDL_OK : fdl_fail_memory(error);
}

/* Checking them against the words that use them. */

/* Walks over the words that are variables. All but `pipeline` start as zero. */
typedef struct uses {
    const fdl_pipeline *pipeline;
    int next_entry;
    const fdl_argument *argument;
    int next_word;
} uses;

static const fdl_word *next_use(uses *self)
{
    for (;;) {
        const fdl_argument *argument = self->argument;
        if (argument && argument->words && self->next_word < argument->word_count) {
            const fdl_word *word = &argument->words[self->next_word++];
            if (word->variable)
                return word;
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

static const fdl_word *first_use(const fdl_pipeline *pipeline, const char *name)
{
    uses walk = {pipeline};
    const fdl_word *word = next_use(&walk);
    while (word && strcmp(word->text, name) != 0)
        word = next_use(&walk);
    return word;
}

/* Adds all variables that have no value to the message, and returns whether there are any. */
static bool tell_missing(const fdl_pipeline *pipeline, fdl_error *error)
{
    fdl_text names = {""}, assignments = {""};
    const char *place = NULL;
    int count = 0;
    uses walk = {pipeline};
    for (const fdl_word *word = NULL; count < MAX_NAMED && (word = next_use(&walk));) {
        if (find_in_force(pipeline->variables, word->text) ||
            first_use(pipeline, word->text) != word)
            continue;
        place = place ? place : word->place;
        fdl_text_append(&names, "%s'%s'", count++ > 0 ? ", " : "", word->text);
        fdl_text_append(&assignments, " %s=VALUE", word->text);
    }
    if (count > 0)
        fdl_error_append(error, "%sthe variable%s %s %s no value (give%s)", place,
                         count > 1 ? "s" : "", names.chars, count > 1 ? "have" : "has",
                         assignments.chars);
    return count > 0;
}

/* A variable that was given a value too cannot be the one that was meant. */
static void suggest_name(const fdl_pipeline *pipeline, const char *typed, fdl_error *error)
{
    fdl_suggestion suggestion = {typed};
    uses walk = {pipeline};
    int offered = 0;
    for (const fdl_word *word = NULL; offered < MAX_NAMED && (word = next_use(&walk));) {
        if (find(pipeline->variables, word->text, false) || first_use(pipeline, word->text) != word)
            continue;
        fdl_suggestion_offer(&suggestion, word->text);
        offered++;
    }
    fdl_suggestion_append(&suggestion, error);
}

static bool is_in_force(const fdl_pipeline *pipeline, const fdl_variable *variable)
{
    return find_in_force(pipeline->variables, variable->name) == variable;
}

/* A value that goes nowhere is a slip, and the run would not be the one that was meant. */
static bool tell_unused(const fdl_pipeline *pipeline, bool follows, fdl_error *error)
{
    bool any = false;
    for (const fdl_variable *given = pipeline->variables; given; given = given->older) {
        if (given->is_default || first_use(pipeline, given->name) || !is_in_force(pipeline, given))
            continue;
        fdl_error_append(error, "%sthe pipeline has no variable '%s'", follows || any ? "; " : "",
                         given->name);
        suggest_name(pipeline, given->name, error);
        any = true;
    }
    return any;
}

/* One pipeline can be loaded from several files. */
static fdl_status check_defaults_agree(const fdl_pipeline *pipeline, fdl_error *error)
{
    for (const fdl_variable *own = pipeline->variables; own; own = own->older) {
        const fdl_variable *chosen =
            own->is_default ? find_in_force(pipeline->variables, own->name) : own;
        if (chosen->is_default && strcmp(chosen->value, own->value) != 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "the variable '%s' has two defaults; keep one, or give %s=VALUE",
                            own->name, own->name);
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
    const bool missing = tell_missing(pipeline, &problems);
    if (tell_unused(pipeline, missing, &problems) || missing)
        return fdl_fail(error, FDL_ERROR_USAGE, "%s", problems.message);
    return check_defaults_agree(pipeline, error);
}

bool fdl_pipeline_default(const fdl_pipeline *pipeline, int index, const char **name,
                          const char **value)
{
    if (!fdl_pipeline_sound(pipeline))
        return false;
    uses walk = {pipeline};
    for (const fdl_word *word = NULL; (word = next_use(&walk));) {
        const fdl_variable *variable = find_in_force(pipeline->variables, word->text);
        if (!variable || !variable->is_default || first_use(pipeline, word->text) != word ||
            index-- != 0)
            continue;
        *name = variable->name;
        *value = variable->value;
        return true;
    }
    return false;
}
