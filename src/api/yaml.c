/* Reads pipelines from YAML. */
#include <ctype.h>
#include <feedline/dataset.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <yaml.h>

#include "api/pipeline.h"
#include "api/variables.h"
#include "core/error.h"
#include "core/text.h"
#include "io/file.h"
#include "io/paths.h"
#include "io/remote/url.h"

enum {
    MAX_BYTES = 4 << 20,
    MAX_EXPANDED_BYTES = 64 << 20, /* aliases can repeat a part any number of times */
    MAX_DEPTH = 64,
    MAX_ANCHORS = 256,
    MAX_NESTED_INPUTS = 12, /* an alias can make a list contain itself */
    MAX_PARAMS = 64,
    MAX_DEFAULTS = 256,
};

typedef struct reader {
    fdl_pipeline *pipeline;
    const char *file;
    /* The absolute path of the file's folder; NULL if the text is not from a file. */
    const char *folder;
    yaml_document_t document;
    fdl_error *error;
} reader;

static fdl_status fail_at(const reader *self, yaml_mark_t mark, const char *problem)
{
    fdl_fail(self->error, FDL_ERROR_USAGE, "%s:%zu:%zu: %s", self->file, mark.line + 1,
             mark.column + 1, problem);
    return FDL_ERROR_USAGE;
}

static fdl_status fail_syntax(const reader *self, const yaml_parser_t *parser)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return fdl_fail_memory(self->error);
    if (parser->error == YAML_READER_ERROR)
        return fdl_fail(self->error, FDL_ERROR_USAGE,
                        "%s: it is not text in UTF-8 or UTF-16: %s at byte %zu", self->file,
                        parser->problem, parser->problem_offset);
    fail_at(self, parser->problem_mark, parser->problem);
    if (parser->context)
        fdl_error_append(self->error, " (%s)", parser->context);
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        fdl_error_append(self->error, "; YAML is indented with spaces, not tabs");
    return FDL_ERROR_USAGE;
}

static yaml_node_t *node_at(reader *self, int index)
{
    return yaml_document_get_node(&self->document, index);
}

static bool is_null(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)node->data.scalar.value;
    return !text[0] || strcmp(text, "~") == 0 || strcmp(text, "null") == 0;
}

static fdl_status read_scalar(reader *self, const yaml_node_t *node, const char *not_scalar_message,
                              fdl_scalar *scalar)
{
    if (node->type != YAML_SCALAR_NODE)
        return fail_at(self, node->start_mark, not_scalar_message);
    const char *text = (const char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length)
        return fail_at(self, node->start_mark, "text cannot hold a zero byte");
    fdl_arena *arena = &self->pipeline->arena;
    if (arena->total > MAX_EXPANDED_BYTES)
        return fail_at(self, node->start_mark, "the pipeline expands to more than 64 MiB");

    fdl_text place;
    fdl_text_set(&place, "%s:%zu:%zu: ", self->file, node->start_mark.line + 1,
                 node->start_mark.column + 1);
    *scalar = (fdl_scalar){fdl_arena_text(arena, text), fdl_arena_text(arena, place.chars)};
    return scalar->text && scalar->place ? FDL_OK : fdl_fail_memory(self->error);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-')
        length++;
    return length;
}

static fdl_status read_value(reader *self, const yaml_node_t *node, fdl_scalar *scalar)
{
    FDL_TRY(read_scalar(self, node, "a value is a word, a number or a flat list of them", scalar));
    if (scalar->text[0] != '$')
        return FDL_OK;
    scalar->text++;
    if (scalar->text[0] == '$')
        return FDL_OK;
    scalar->variable = true;
    const size_t length = name_length(scalar->text);
    const char *rest = scalar->text + length;
    if (length == 0 || (*rest && *rest != '/') || strchr(rest, '$'))
        return fail_at(self, node->start_mark,
                       "a variable is $name, and stands for a whole value, or for the folder that "
                       "a path begins with, as in $data/train; write $$ to begin a value with a "
                       "dollar sign");
    scalar->subpath = *rest ? rest : NULL;
    scalar->text = fdl_arena_copy(&self->pipeline->arena, scalar->text, length);
    return scalar->text ? FDL_OK : fdl_fail_memory(self->error);
}

static fdl_status read_values(reader *self, const yaml_node_t *value, fdl_argument *argument)
{
    const bool mapping = value->type == YAML_MAPPING_NODE;
    argument->list = value->type != YAML_SCALAR_NODE;
    argument->scalar_count =
        (int)(mapping          ? value->data.mapping.pairs.top - value->data.mapping.pairs.start
              : argument->list ? value->data.sequence.items.top - value->data.sequence.items.start
                               : !is_null(value));
    const size_t count = (size_t)argument->scalar_count;
    fdl_scalar *scalars =
        fdl_arena_zeroed(&self->pipeline->arena, mapping ? 2 * count : count, sizeof *scalars);
    if (!scalars)
        return fdl_fail_memory(self->error);
    argument->scalars = scalars;
    argument->keys = mapping ? scalars + count : NULL;
    for (size_t i = 0; i < count; i++) {
        const yaml_node_t *node = value;
        if (mapping) {
            const yaml_node_pair_t *pair = &value->data.mapping.pairs.start[i];
            FDL_TRY(read_scalar(self, node_at(self, pair->key), "expected a name",
                                &scalars[count + i]));
            node = node_at(self, pair->value);
        } else if (argument->list) {
            node = node_at(self, value->data.sequence.items.start[i]);
        }
        FDL_TRY(read_value(self, node, &scalars[i]));
    }
    return FDL_OK;
}

static bool has_key(reader *self, const yaml_node_pair_t *pair, const char *name)
{
    const yaml_node_t *key = node_at(self, pair->key);
    return key->type == YAML_SCALAR_NODE && strcmp((const char *)key->data.scalar.value, name) == 0;
}

static bool is_inputs(reader *self, const yaml_node_pair_t *pair)
{
    return has_key(self, pair, "inputs");
}

/* The value of an item `- variables: ...`, or NULL for any other item. */
static const yaml_node_t *variables_in(reader *self, const yaml_node_t *item)
{
    if (item->type != YAML_MAPPING_NODE)
        return NULL;
    const yaml_node_pair_t *pairs = item->data.mapping.pairs.start;
    return item->data.mapping.pairs.top - pairs == 1 && has_key(self, pairs, "variables")
               ? node_at(self, pairs->value)
               : NULL;
}

static fdl_status read_defaults(reader *self, const yaml_node_t *defaults)
{
    if (is_null(defaults))
        return FDL_OK;
    if (defaults->type != YAML_MAPPING_NODE)
        return fail_at(self, defaults->start_mark,
                       "defaults are given by name, as in 'variables: {data: ./photos}'");
    const yaml_node_pair_t *pair = defaults->data.mapping.pairs.start;
    if (defaults->data.mapping.pairs.top - pair > MAX_DEFAULTS)
        return fail_at(self, defaults->start_mark, "a file has at most 256 defaults");
    for (; pair < defaults->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(self, pair->key);
        fdl_argument definition = {0};
        FDL_TRY(read_scalar(self, key, "expected a variable's name", &definition.name));
        if (!definition.name.text[0] || definition.name.text[name_length(definition.name.text)])
            return fail_at(self, key->start_mark,
                           "write 'name: default', with a colon and a space and no $; a name has "
                           "letters, digits, _ and -");
        FDL_TRY(read_values(self, node_at(self, pair->value), &definition));
        FDL_TRY(fdl_pipeline_add_default(self->pipeline, &definition, self->folder, self->error));
    }
    return FDL_OK;
}

/* For `inputs`, the input pipelines have been appended already, so the argument is their count. */
static fdl_status read_argument(reader *self, const yaml_node_pair_t *pair)
{
    const yaml_node_t *value = node_at(self, pair->value);
    fdl_argument argument = {0};
    FDL_TRY(
        read_scalar(self, node_at(self, pair->key), "expected a parameter's name", &argument.name));
    if (is_inputs(self, pair)) {
        fdl_text count;
        fdl_text_set(&count, "%td",
                     value->data.sequence.items.top - value->data.sequence.items.start);
        const fdl_scalar scalar = {fdl_arena_text(&self->pipeline->arena, count.chars),
                                   argument.name.place};
        argument.scalars = fdl_arena_copy(&self->pipeline->arena, &scalar, sizeof scalar);
        argument.scalar_count = 1;
        if (!scalar.text || !argument.scalars)
            return fdl_fail_memory(self->error);
    } else {
        FDL_TRY(read_values(self, value, &argument));
    }
    return fdl_pipeline_add_argument(self->pipeline, argument, self->error);
}

/* NOLINTBEGIN(misc-no-recursion): at most MAX_NESTED_INPUTS deep */

static fdl_status read_list(reader *self, const yaml_node_t *list, int depth);

static fdl_status read_inputs(reader *self, const yaml_node_t *inputs, int depth)
{
    if (depth == MAX_NESTED_INPUTS)
        return fail_at(self, inputs->start_mark, "inputs are nested more than 12 deep");
    if (inputs->type != YAML_SEQUENCE_NODE)
        return fail_at(self, inputs->start_mark, "inputs is a list of pipelines");
    for (const yaml_node_item_t *item = inputs->data.sequence.items.start;
         item < inputs->data.sequence.items.top; item++)
        FDL_TRY(read_list(self, node_at(self, *item), depth + 1));
    return FDL_OK;
}

static fdl_status read_operator(reader *self, const yaml_node_t *node, fdl_list_position place,
                                int depth)
{
    const yaml_node_t *params = NULL;
    if (node->type == YAML_MAPPING_NODE) {
        const yaml_node_pair_t *pairs = node->data.mapping.pairs.start;
        const ptrdiff_t count = node->data.mapping.pairs.top - pairs;
        if (count > 1)
            return fail_at(self, node_at(self, pairs[1].key)->start_mark,
                           "an item holds one operator: indent a parameter under its operator, "
                           "and begin the next operator with '- '");
        if (count == 1) {
            node = node_at(self, pairs[0].key);
            params = node_at(self, pairs[0].value);
        }
    }
    fdl_scalar name;
    FDL_TRY(read_scalar(self, node, "expected an operator's name", &name));
    const yaml_node_pair_t *first = NULL, *end = NULL;
    if (params && !is_null(params)) {
        if (params->type != YAML_MAPPING_NODE)
            return fail_at(self, params->start_mark,
                           "parameters are given by name, as in 'batch: {size: 64}'");
        first = params->data.mapping.pairs.start;
        end = params->data.mapping.pairs.top;
        if (end - first > MAX_PARAMS)
            return fail_at(self, params->start_mark, "no operator has this many parameters");
    }
    for (const yaml_node_pair_t *pair = first; pair != end; pair++) {
        if (is_inputs(self, pair))
            FDL_TRY(read_inputs(self, node_at(self, pair->value), depth));
    }
    FDL_TRY(fdl_pipeline_append(self->pipeline, name, self->error));
    self->pipeline->entries[self->pipeline->entry_count - 1].place = place;
    for (const yaml_node_pair_t *pair = first; pair != end; pair++)
        FDL_TRY(read_argument(self, pair));
    return FDL_OK;
}

static fdl_status read_list(reader *self, const yaml_node_t *list, int depth)
{
    if (list->type != YAML_SEQUENCE_NODE ||
        list->data.sequence.items.top == list->data.sequence.items.start)
        return fail_at(
            self, list->start_mark,
            depth == 0
                ? "a pipeline is a list of operators, each on a line that begins with '- '"
                : "each input is a pipeline: a list of operators, such as [range: {count: 3}]");
    fdl_list_position place = depth > 0 ? FDL_FIRST_OF_INPUT : FDL_ANYWHERE;
    for (const yaml_node_item_t *item = list->data.sequence.items.start;
         item < list->data.sequence.items.top; item++) {
        const yaml_node_t *node = node_at(self, *item), *defaults = variables_in(self, node);
        if (defaults && (depth > 0 || item > list->data.sequence.items.start))
            return fail_at(self, node->start_mark, "`variables` must be the file's first item");
        FDL_TRY(defaults ? read_defaults(self, defaults) : read_operator(self, node, place, depth));
        place = defaults ? place : FDL_AFTER_ANOTHER;
    }
    return FDL_OK;
}

/* NOLINTEND(misc-no-recursion) */

static fdl_status read_document(reader *self)
{
    const yaml_node_t *root = yaml_document_get_root_node(&self->document);
    if (!root)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "%s: it has no operators", self->file);
    return read_list(self, root, 0);
}

/* Detects a URL that YAML has split at a comma, which ends an unquoted value inside brackets. The
 * part after the comma would be read as a name or a path, and an error message could then reveal a
 * secret. `*url_end` is where a URL in the previous event ended, or 0. */
static bool splits_url(const yaml_event_t *event, size_t *url_end)
{
    const bool is_plain =
        event->type == YAML_SCALAR_EVENT && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    const char *text = is_plain ? (const char *)event->data.scalar.value : "";
    const bool splits = *url_end > 0 && event->start_mark.index == *url_end + 1 && text[0] &&
                        !fdl_path_is_url(text);
    *url_end = fdl_url_may_continue(text) ? event->end_mark.index : 0;
    return splits;
}

/* Checks the parser's events before the document is loaded. libyaml's loader takes quadratic time
 * on deep nesting and on many anchors, and it would ignore a second document. */
static fdl_status check_events(reader *self, yaml_parser_t *parser)
{
    size_t url_end = 0;
    for (int depth = 0, documents = 0, anchors = 0;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(self, parser);
        const yaml_event_type_t type = event.type;
        const yaml_mark_t mark = event.start_mark;
        const bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        /* The anchor is the first field in the event data of every kind of node. */
        anchors += (opens || type == YAML_SCALAR_EVENT) && event.data.scalar.anchor;
        const bool splits = splits_url(&event, &url_end) && mark.column > 0;
        yaml_event_delete(&event);

        documents += opens && depth == 0;
        depth += opens - (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
        if (type == YAML_STREAM_END_EVENT)
            return FDL_OK;
        if (splits)
            return fail_at(
                self, mark,
                "a comma ends the URL here; put the URL in quotes, or a space after the comma");
        if (depth > MAX_DEPTH)
            return fail_at(self, mark, "it is nested more than 64 deep");
        if (anchors > MAX_ANCHORS)
            return fail_at(self, mark, "it has more than 256 anchors");
        if (documents > 1)
            return fail_at(self, mark, "a file holds one pipeline, but a second begins here");
    }
}

static fdl_status load_document(reader *self, yaml_parser_t *parser)
{
    if (!yaml_parser_load(parser, &self->document))
        return fail_syntax(self, parser);
    const fdl_status status = read_document(self);
    yaml_document_delete(&self->document);
    return status;
}

static fdl_status with_parser(reader *self, const char *text, size_t size,
                              fdl_status (*use)(reader *, yaml_parser_t *))
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return fdl_fail_memory(self->error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    const fdl_status status = use(self, &parser);
    yaml_parser_delete(&parser);
    return status;
}

static fdl_status read_text(fdl_pipeline *pipeline, const char *file, const char *folder,
                            const char *text, size_t size)
{
    reader self = {pipeline, file, folder, .error = &pipeline->error};
    if (size > MAX_BYTES)
        return fdl_fail(self.error, FDL_ERROR_USAGE, "%s: a pipeline has at most 4 MiB", file);
    FDL_TRY(with_parser(&self, text, size, check_events));
    return with_parser(&self, text, size, load_document);
}

/* The folder that holds the file, or NULL for a pipe. Links are followed, so relative paths in
 * defaults start from the folder of the real file. */
static const char *folder_of(const char *file, FILE *stream, char path[PATH_MAX])
{
    struct stat info;
    const bool is_file =
        stream != stdin && fstat(fileno(stream), &info) == 0 && S_ISREG(info.st_mode);
    if (!is_file || !realpath(file, path))
        return NULL;
    *strrchr(path, '/') = '\0';
    return path;
}

static fdl_status read_stream(fdl_pipeline *pipeline, const char *file, FILE *stream)
{
    char *text = malloc(MAX_BYTES + 1);
    if (!text)
        return fdl_fail_memory(&pipeline->error);
    const size_t size = stream ? fread(text, 1, MAX_BYTES + 1, stream) : 0;
    fdl_status status = FDL_ERROR_USAGE;
    if (stream && !ferror(stream)) {
        char path[PATH_MAX];
        status = read_text(pipeline, file, folder_of(file, stream, path), text, size);
    } else {
        fdl_fail_errno(&pipeline->error, "read the pipeline");
        fdl_fail_within(&pipeline->error, status, "%s: ", file);
    }
    free(text);
    return status;
}

void fdl_pipeline_load(fdl_pipeline *pipeline, const char *path)
{
    if (!fdl_pipeline_is_ok(pipeline))
        return;
    if (!path) {
        pipeline->status = fdl_fail(&pipeline->error, FDL_ERROR_USAGE, "NULL was given for a path");
    } else if (strcmp(path, "-") == 0) {
        pipeline->status = read_stream(pipeline, "<stdin>", stdin);
    } else {
        FILE *stream = fopen(path, "re");
        pipeline->status = read_stream(pipeline, path, stream);
        if (stream)
            fclose(stream);
        if (pipeline->status != FDL_OK) /* this only changes the message */
            fdl_check_format(path, &pipeline->error);
    }
}

void fdl_pipeline_parse(fdl_pipeline *pipeline, const char *yaml)
{
    if (fdl_pipeline_is_ok(pipeline))
        pipeline->status =
            read_text(pipeline, "<yaml>", NULL, yaml ? yaml : "", yaml ? strlen(yaml) : 0);
}
