#include "ops/columns/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unicase.h>
#include <uninorm.h>
#include <unistr.h>

#include "core/base.h"
#include "core/error.h"
#include "core/suggest.h"
#include "formats/text/cell.h"
#include "formats/text/lines.h"
#include "io/paths.h"

#define QUOTES "'\""
#define LIST_SEPARATORS ", \n"

enum {
    NAME_BUFFER_SIZE = 256,
    /* No suggestions beyond this many classes, since a run that skips bad samples may meet many
     * unknown labels. */
    MAX_CLASSES_FOR_SUGGESTION = 2000,
};

fdl_string fdl_element_text(const fdl_tensor *tensor, int64_t index, fdl_number_text *digits)
{
    if (fdl_dtype_is_string(tensor->dtype))
        return ((const fdl_string *)tensor->data)[index];
    const double number = fdl_tensor_number(tensor, index);
    char *text = digits->text;
    if (tensor->dtype == FDL_INT64)
        snprintf(text, sizeof digits->text, "%" PRId64, ((const int64_t *)tensor->data)[index]);
    else if (tensor->dtype == FDL_UINT64)
        snprintf(text, sizeof digits->text, "%" PRIu64, ((const uint64_t *)tensor->data)[index]);
    else if (tensor->dtype == FDL_BOOL)
        snprintf(text, sizeof digits->text, "%s", number != 0 ? "true" : "false");
    else
        *digits = isnan(number) ? (fdl_number_text){""} : fdl_format_float(number + 0);
    return (fdl_string){text, strlen(text)};
}

static fdl_string next_element(fdl_label_iterator *iterator)
{
    const fdl_column *column = iterator->column;
    const int64_t index = iterator->next_index++;
    const double number = column->classes ? fdl_tensor_number(&iterator->tensor, index) : -1;
    if (!column->classes || !(number >= 0 && number < (double)column->class_count))
        return fdl_element_text(&iterator->tensor, index, &iterator->digits);
    const char *name = column->classes[(int64_t)number];
    return (fdl_string){name, strlen(name)};
}

static fdl_string skip_bytes(fdl_string text, size_t start)
{
    start = FDL_MIN(start, text.size);
    return (fdl_string){text.data + start, text.size - start};
}

/* The length of the prefix whose bytes are all in `bytes`, or if `among` is false, all not in
 * it. */
static size_t prefix_length(fdl_string text, const char *bytes, bool among)
{
    size_t size = 0;
    while (size < text.size && (text.data[size] && strchr(bytes, text.data[size])) == among)
        size++;
    return size;
}

/* Whether the text is a list as pandas and NumPy write it into a cell: ['a', 'b'] or [1 2]. A label
 * such as [noise] is not a list. */
static bool is_list_literal(fdl_string text)
{
    if (text.size < 2 || text.data[0] != '[' || text.data[text.size - 1] != ']')
        return false;
    const fdl_string items = {text.data + 1, text.size - 2};
    return prefix_length(items, QUOTES, true) > 0 ||
           prefix_length(items, "0123456789-." LIST_SEPARATORS, true) == items.size;
}

static fdl_string take_list_item(fdl_string *rest)
{
    fdl_string item = skip_bytes(*rest, prefix_length(*rest, LIST_SEPARATORS, true));
    const bool quoted = prefix_length(item, QUOTES, true) > 0;
    const char *ends = !quoted ? LIST_SEPARATORS : item.data[0] == '"' ? "\"" : "'";
    item = skip_bytes(item, quoted);
    const size_t size = prefix_length(item, ends, false);
    *rest = skip_bytes(item, size + 1);
    return (fdl_string){item.data, size};
}

static fdl_string take_until(fdl_string *rest, const char *separator)
{
    const size_t separator_size = separator ? strlen(separator) : 0;
    const char *end =
        separator_size > 0 ? memmem(rest->data, rest->size, separator, separator_size) : NULL;
    const fdl_string part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = skip_bytes(*rest, part.size + separator_size);
    return part;
}

bool fdl_label_next(fdl_label_iterator *iterator, fdl_string *name)
{
    fdl_string *rest = &iterator->rest;
    for (name->size = 0; name->size == 0; *name = fdl_trim(*name)) {
        if (rest->size == 0 && iterator->next_index == fdl_tensor_count(&iterator->tensor))
            return false;
        if (rest->size == 0) {
            *rest = next_element(iterator);
            iterator->in_list = iterator->separator && is_list_literal(*rest);
            *rest = iterator->in_list ? (fdl_string){rest->data + 1, rest->size - 2} : *rest;
        }
        *name = iterator->in_list ? take_list_item(rest) : take_until(rest, iterator->separator);
    }
    return true;
}

/* Converts the name to Unicode NFC, because an accent may be a separate character, as in macOS file
 * names. Returns NULL when out of memory. The caller must free a result other than `buffer`. */
static char *normalize_name(fdl_string name, char buffer[NAME_BUFFER_SIZE], size_t *size)
{
    *size = NAME_BUFFER_SIZE;
    return (char *)u8_normalize(UNINORM_NFC, (const uint8_t *)name.data, name.size,
                                (uint8_t *)buffer, size);
}

fdl_status fdl_class_list_find(const fdl_class_list *classes, fdl_string name, int64_t *number,
                               fdl_error *error)
{
    const json_t *found = json_object_getn(classes->numbers, name.data, name.size);
    if (!found) {
        char buffer[NAME_BUFFER_SIZE], *normalized = normalize_name(name, buffer, &name.size);
        if (!normalized)
            return fdl_fail_memory(error);
        found = json_object_getn(classes->numbers, normalized, name.size);
        free(normalized == buffer ? NULL : normalized);
    }
    *number = found ? json_integer_value(found) : -1;
    return FDL_OK;
}

fdl_status fdl_class_list_require(const fdl_class_list *classes, fdl_string name, int64_t *number,
                                  fdl_error *error)
{
    FDL_TRY(fdl_class_list_find(classes, name, number, error));
    if (*number >= 0)
        return FDL_OK;
    char shown[FDL_MAX_SHOWN + 1] = {0};
    fdl_suggestion suggestion = {memcpy(shown, name.data, (size_t)fdl_cell_shown_size(name))};
    for (int64_t i = 0; classes->count <= MAX_CLASSES_FOR_SUGGESTION && i < classes->count; i++)
        fdl_suggestion_offer(&suggestion, classes->names[i]);
    fdl_error_set(error, "the label '%s' is not among the classes", shown);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_DATA;
}

/* Adds the class unless it exists. A name that is not valid UTF-8 is not normalized. */
static fdl_status add_class(fdl_class_list *classes, fdl_string name, fdl_error *error)
{
    int64_t number = -1;
    FDL_TRY(fdl_class_list_find(classes, name, &number, error));
    if (number >= 0)
        return FDL_OK;
    if (!classes->numbers)
        classes->numbers = json_object();
    char buffer[NAME_BUFFER_SIZE], *normalized = buffer;
    if (!u8_check((const uint8_t *)name.data, name.size))
        name.data = normalized = normalize_name(name, buffer, &name.size);
    const bool added =
        normalized && !json_object_setn_new_nocheck(classes->numbers, name.data, name.size,
                                                    json_integer(classes->count++));
    free(normalized == buffer ? NULL : normalized);
    return added ? FDL_OK : fdl_fail_memory(error);
}

/* Fills in `names`. Jansson iterates over an object in insertion order. */
/* The names are copied end to end, with padding after the last, so that each can be read as a
 * table's cell. */
static fdl_status list_names(fdl_class_list *classes, fdl_arena *arena, fdl_error *error)
{
    json_t *numbers = classes->numbers;
    size_t size = FDL_TEXT_PADDING;
    for (void *at = json_object_iter(numbers); at; at = json_object_iter_next(numbers, at))
        size += strlen(json_object_iter_key(at)) + 1;
    char *text = fdl_arena_zeroed(arena, size, 1);
    const char **name = classes->names =
        fdl_arena_zeroed(arena, (size_t)classes->count, sizeof *classes->names);
    if (!text || !name)
        return fdl_fail_memory(error);
    for (void *at = json_object_iter(numbers); at; at = json_object_iter_next(numbers, at)) {
        *name++ = text;
        text = stpcpy(text, json_object_iter_key(at)) + 1;
    }
    return FDL_OK;
}

static fdl_status add_given(fdl_class_list *classes, fdl_string name, fdl_error *error)
{
    name = fdl_trim(name);
    if (name.size == 0 || memchr(name.data, '\0', name.size))
        return fdl_fail(error, FDL_ERROR_USAGE, "a name is blank, or is not text");
    const int64_t before = classes->count;
    FDL_TRY(add_class(classes, name, error));
    if (classes->count > before)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "'%.*s' is listed twice", fdl_cell_shown_size(name),
                    name.data);
}

/* A blank line between names is an error. Skipping it would make the later class numbers disagree
 * with their line numbers. */
static fdl_status add_lines(fdl_class_list *classes, fdl_lines *lines, fdl_error *error)
{
    fdl_line line;
    fdl_status status = FDL_OK;
    while ((status = fdl_lines_next(lines, &line, error)) == FDL_OK) {
        if (fdl_trim(line.text).size == 0)
            continue;
        if (line.number != classes->count + 1)
            return fdl_fail(error, FDL_ERROR_USAGE, "line %" PRId64 " is blank; remove it",
                            classes->count + 1);
        status = u8_check((const uint8_t *)line.text.data, line.text.size)
                     ? fdl_fail(error, FDL_ERROR_USAGE, "it is not UTF-8; save the file as that")
                     : add_given(classes, line.text, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "line %" PRId64 ": ", line.number);
    }
    return status == FDL_END ? FDL_OK : status;
}

static fdl_status add_file(fdl_class_list *classes, const char *path, fdl_error *error)
{
    if (fdl_path_has_ending(path, (const char *const[]){".csv", ".tsv", ".json", ".jsonl", NULL}))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it must be a text file with one name on each line, not a table");
    fdl_file file;
    fdl_lines lines;
    FDL_TRY(fdl_file_open(&file, path, error));
    fdl_status status = fdl_lines_open(&lines, &file, NULL, error);
    if (status == FDL_OK)
        status = add_lines(classes, &lines, error);
    fdl_lines_free(&lines);
    fdl_file_close(&file);
    return status;
}

static fdl_status add_folders(fdl_class_list *classes, const char *path, fdl_error *error)
{
    fdl_names folders = {0};
    fdl_status status = fdl_folder_subfolders(path, NULL, NULL, &folders, error);
    for (int64_t i = 0; status == FDL_OK && i < folders.count; i++) {
        const char *name = fdl_names_at(&folders, i);
        status = add_given(classes, (fdl_string){name, strlen(name)}, error);
    }
    fdl_names_free(&folders);
    return status;
}

/* A single text without commas is treated as a path, so a single class must be given as a list. */
fdl_status fdl_class_list_load(fdl_class_list *classes, const fdl_list *given, fdl_arena *arena,
                               fdl_error *error)
{
    struct stat info = {0};
    const char *path = given->unsplit;
    path = path && (stat(path, &info) == 0 || given->count == 1) ? path : NULL;
    fdl_status status = !path                   ? FDL_OK
                        : S_ISDIR(info.st_mode) ? add_folders(classes, path, error)
                                                : add_file(classes, path, error);
    for (int i = 0; !path && status == FDL_OK && i < given->count; i++)
        status = add_given(classes, (fdl_string){given->texts[i], strlen(given->texts[i])}, error);
    if (status == FDL_OK && classes->count == 0)
        status = fdl_fail(error, FDL_ERROR_USAGE, "it names no classes");
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "classes: %s%s", path ? path : "", path ? ": " : "");
    return list_names(classes, arena, error);
}

fdl_status fdl_class_list_add_aliases(fdl_class_list *classes, fdl_dtype dtype, fdl_error *error)
{
    for (int64_t i = 0; !fdl_dtype_is_string(dtype) && i < classes->count; i++) {
        const fdl_string name = {classes->names[i], strlen(classes->names[i])};
        int64_t element = 0;
        if (fdl_cell_store(name, FDL_DECIMAL_PLAIN, dtype, &element, NULL) != FDL_OK)
            continue;
        fdl_number_text digits;
        const char *spelling = fdl_element_text(&(fdl_tensor){&element, dtype}, 0, &digits).data;
        const json_t *known = json_object_get(classes->numbers, spelling);
        if (known && spelling[0] && json_integer_value(known) != i)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "classes: '%s' and '%s' are one value in a column of %s; read it as "
                            "text, with the source's `types`",
                            classes->names[json_integer_value(known)], name.data,
                            fdl_dtype_name(dtype));
        if (!known && json_object_set_new_nocheck(classes->numbers, spelling, json_integer(i)))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

typedef struct collector {
    fdl_class_list *classes;
    const char *name, *separator;
    fdl_error *error;
} collector;

/* Adds the names in every record of one source. Bad records are skipped here, and are reported when
 * the pipeline reads them. Only file sources can peek at a column of lists. */
static fdl_status collect_from_source(collector *self, const fdl_operator *op, int id)
{
    const fdl_column *column = &op->schema.fields[id].column;
    for (int64_t record = 0; record < op->length; record++) {
        fdl_string element = {0}, name; /* fdl_string is the largest element type */
        fdl_label_iterator iterator = {
            {&element, column->dtype, .ndim = column->ndim}, column, self->separator};
        const fdl_status status =
            column->ndim > 0 ? op->as_source->functions->peek_tensor(op->state, record, id,
                                                                     &iterator.tensor, self->error)
                             : op->descriptor->peek(op->state, record, id, &element, self->error);
        if (status != FDL_OK && status != FDL_ERROR_DATA)
            return status;
        while (status == FDL_OK && fdl_label_next(&iterator, &name)) {
            if (!memchr(name.data, '\0', name.size))
                FDL_TRY(add_class(self->classes, name, self->error));
        }
    }
    return FDL_OK;
}

static bool can_peek(const fdl_operator *op, int id)
{
    if (!op->as_source || op->length <= 0 || id == op->as_source->index_column)
        return false;
    return op->schema.fields[id].column.ndim > 0 ? op->as_source->functions->peek_tensor != NULL
                                                 : op->descriptor->peek != NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each join that the column has come through */
static fdl_status collect(collector *self, const fdl_operator *op, int id)
{
    /* A source that another source uses internally is not in `run->operators`. */
    const fdl_operator *writer =
        op->input_count == 0 ? op : &op->run->operators[op->schema.fields[id].writer];
    const int position = fdl_schema_position(&writer->schema, id);
    int found = 0;
    for (int input = 0; writer->as_join && input < writer->input_count; input++) {
        if (writer->as_join->columns[input][position] < 0)
            continue;
        FDL_TRY(collect(self, writer->inputs[input], writer->as_join->columns[input][position]));
        found++;
    }
    if (found > 0)
        return FDL_OK;
    if (can_peek(writer, id))
        return collect_from_source(self, writer, id);
    return fdl_fail(self->error, FDL_ERROR_USAGE,
                    "column '%s' comes from %s, where it cannot be looked through ahead; give "
                    "`classes`",
                    self->name, writer->name);
}

static int compare_as_numbers(const void *a, const void *b)
{
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    const double x = fdl_strtod(left, NULL), y = fdl_strtod(right, NULL);
    if (x != y)
        return x < y ? -1 : 1;
    return x < 0 ? strverscmp(right, left) : strverscmp(left, right); /* for integers beyond 2^53 */
}

/* Whether every name is an integer, as when a separator splits the text "3|17". */
static bool are_all_integers(const fdl_class_list *classes)
{
    for (const char **name = classes->names; name < classes->names + classes->count; name++) {
        if (fdl_cell_kind_of((fdl_string){*name, strlen(*name)}, FDL_DECIMAL_PLAIN) != FDL_CELL_INT)
            return false;
    }
    return true;
}

fdl_status fdl_class_list_collect(fdl_class_list *classes, fdl_operator *op, int column,
                                  const char *separator, fdl_error *error)
{
    const fdl_column *type = fdl_operator_column(op, column);
    collector self = {classes, type->name, separator, .error = error};
    FDL_TRY(collect(&self, op, column));
    if (classes->count == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "column '%s' has no labels", type->name);
    FDL_TRY(list_names(classes, &op->arena, error));
    const bool is_numeric =
        !type->classes && (!fdl_dtype_is_string(type->dtype) || are_all_integers(classes));
    qsort(classes->names, (size_t)classes->count, sizeof *classes->names,
          is_numeric ? compare_as_numbers : fdl_compare_texts);
    for (int64_t i = 0; i < classes->count; i++)
        json_integer_set(json_object_get(classes->numbers, classes->names[i]), i);
    return FDL_OK;
}

/* Fails if the name looks like a list, or if `seen` has a name that differs only in letter case,
 * Unicode form or a final full stop. Otherwise adds the name to `seen`. Names of one letter are
 * exempt, since 'a' and 'A' are different classes in handwriting datasets. */
static fdl_status check_not_similar(json_t *seen, const char *name, fdl_error *error)
{
    size_t size = strlen(name);
    if (is_list_literal((fdl_string){name, size}))
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the label %.*s looks like a list; give `separator: \",\"` if it is "
                        "several labels, or `exact: true` if it is one",
                        fdl_cell_shown_size((fdl_string){name, size}), name);
    const uint8_t *letters = (const uint8_t *)name;
    if (u8_check(letters, size) || u8_mbsnlen(letters, size) == 1)
        return FDL_OK;
    size -= name[size - 1] == '.';
    char *folded = (char *)u8_casefold(letters, size, NULL, UNINORM_NFKC, NULL, &size);
    if (!folded)
        return fdl_fail_memory(error);
    const char *other = json_string_value(json_object_getn(seen, folded, size));
    const bool stored =
        !other && !json_object_setn_new_nocheck(seen, folded, size, json_string(name));
    free(folded);
    if (other)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the labels '%s' and '%s' differ only in letter case, a full stop or the "
                        "form of a letter; mend one, or give `exact: true` if they are two "
                        "classes",
                        other, name);
    return stored ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_class_list_check_distinct(const fdl_class_list *classes, fdl_error *error)
{
    json_t *seen = json_object();
    fdl_status status = FDL_OK;
    for (int64_t i = 0; status == FDL_OK && i < classes->count; i++)
        status = check_not_similar(seen, classes->names[i], error);
    json_decref(seen);
    return status;
}

void fdl_class_list_free(fdl_class_list *classes)
{
    json_decref(classes->numbers);
}
