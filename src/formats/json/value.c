#include "formats/json/value.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "io/json.h"

#define MARK "\0\1\2"
/* How a marked string starts in JSON, also in Jansson's output. */
#define MARKED_PREFIX "\"\\u0000\\u0001\\u0002"
#define MAX_TENSOR_SIZE (UINT64_C(8) << 30) /* more than the longest row can fill */
#define SIZE_OF(literal) (sizeof(literal) - 1)

enum {
    PARSE_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES,
    MAX_SAFE_DIGITS = 18,
};

/* Whether the token is a number that Jansson refuses. The byte after the token must be one that
 * cannot be part of it. */
static bool needs_marking(const char *token, size_t size)
{
    const size_t sign = *token == '-';
    if ((size == 3 && memcmp(token, "NaN", 3) == 0) ||
        (size == sign + 8 && memcmp(token + sign, "Infinity", 8) == 0))
        return true;
    if (size <= MAX_SAFE_DIGITS || sign + strspn(token + sign, "0123456789") != size)
        return false;
    errno = 0;
    (void)strtoll(token, NULL, 10);
    return errno == ERANGE;
}

/* Copies a zero-terminated text, and rewrites the numbers that Jansson refuses as marked strings.
 * Returns the copy's size. If `to` is NULL, only the size is computed. */
static size_t mark_numbers(fdl_string text, char *to)
{
    size_t total = 0;
    for (size_t at = 0, size = 0; at < text.size; at += size) {
        const char *token = text.data + at;
        size = FDL_MAX(strcspn(token, "\"[]{},: \t\r\n"), 1);
        while (*token == '"' && at + size < text.size && token[size] != '"')
            size += token[size] == '\\' ? 2 : 1;
        size = FDL_MIN(size + (*token == '"'), text.size - at);
        const bool marked = needs_marking(token, size);
        if (to && marked)
            *(char *)mempcpy(mempcpy(to + total, MARKED_PREFIX, SIZE_OF(MARKED_PREFIX)), token,
                             size) = '"';
        else if (to)
            memcpy(to + total, token, size);
        total += size + (marked ? SIZE_OF(MARKED_PREFIX) + 1 : 0);
    }
    return total;
}

static fdl_status parse_marked(fdl_string text, fdl_arena *scratch, json_t **row,
                               json_error_t *problem, fdl_error *error)
{
    text.data = fdl_arena_copy(scratch, text.data, text.size);
    if (!text.data)
        return fdl_fail_memory(error);
    const size_t size = mark_numbers(text, NULL);
    if (size == text.size)
        return FDL_OK;
    char *marked = fdl_arena_alloc(scratch, size);
    if (!marked)
        return fdl_fail_memory(error);
    *row = json_loadb(marked, mark_numbers(text, marked), PARSE_FLAGS, problem);
    return FDL_OK;
}

fdl_status fdl_json_row_parse(fdl_string text, fdl_arena *scratch, json_t **row, fdl_error *error)
{
    json_error_t problem;
    errno = 0;
    *row = json_loadb(text.data, text.size, PARSE_FLAGS, &problem);
    if (!*row && errno != ENOMEM)
        FDL_TRY(parse_marked(text, scratch, row, &problem, error));
    /* Jansson reports some failed allocations as syntax errors. */
    if (!*row && (errno == ENOMEM || !problem.text[0]))
        return fdl_fail_memory(error);
    if (!*row)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not JSON: %s", problem.text);
    if (json_is_object(*row))
        return FDL_OK;
    json_decref(*row);
    *row = NULL;
    return fdl_fail(error, FDL_ERROR_DATA, "it is not an object, such as {\"label\": 3}");
}

static bool unmark(fdl_string *text)
{
    if (text->size <= SIZE_OF(MARK) || memcmp(text->data, MARK, SIZE_OF(MARK)) != 0)
        return false;
    *text = (fdl_string){text->data + SIZE_OF(MARK), text->size - SIZE_OF(MARK)};
    return true;
}

fdl_cell_kind fdl_json_cell(const json_t *value, fdl_string *text)
{
    *text = (fdl_string){"", 0};
    if (json_is_string(value)) {
        *text = (fdl_string){json_string_value(value), json_string_length(value)};
        return unmark(text) ? fdl_cell_kind_of(*text, FDL_DECIMAL_PLAIN) : FDL_CELL_TEXT;
    }
    if (json_is_integer(value)) {
        const json_int_t number = json_integer_value(value), exact = INT64_C(1) << 53;
        return number < -exact || number > exact ? FDL_CELL_LONG : FDL_CELL_INT;
    }
    return json_is_real(value)      ? FDL_CELL_FLOAT
           : json_is_boolean(value) ? FDL_CELL_BOOL
                                    : FDL_CELL_EMPTY;
}

int fdl_json_measure(const json_t *value, int64_t shape[FDL_MAX_DIMS])
{
    int ndim = 0;
    for (; json_is_array(value); value = json_array_get(value, 0)) {
        if (ndim == FDL_MAX_DIMS)
            return -1;
        shape[ndim++] = (int64_t)json_array_size(value);
    }
    return ndim;
}

/* Turns marked strings back into bare numbers, in place. MARKED_PREFIX cannot match inside a
 * string, because a quote there follows a backslash. */
static void unmark_all(char *json)
{
    char *to = json;
    for (const char *from = json; *from;) {
        if (*from == '"' && strncmp(from, MARKED_PREFIX, SIZE_OF(MARKED_PREFIX)) == 0) {
            for (from += SIZE_OF(MARKED_PREFIX); *from && *from != '"';)
                *to++ = *from++;
            from += *from == '"';
            continue;
        }
        if (*from == '\\' && from[1])
            *to++ = *from++;
        *to++ = *from++;
    }
    *to = '\0';
}

static fdl_status store_text(const json_t *value, fdl_arena *scratch, fdl_string *to,
                             fdl_error *error)
{
    fdl_string text = {"", 0};
    fdl_number_text number;
    char *dumped = NULL;
    if (json_is_string(value)) {
        if (fdl_json_cell(value, &text) == FDL_CELL_NOT_FINITE && text.data[0] == 'N')
            text.size = 0; /* pandas writes a missing text as NaN */
    } else if (json_is_real(value)) {
        number = fdl_format_float(json_real_value(value));
        text = (fdl_string){number.text, strlen(number.text)};
    } else if (value && !json_is_null(value)) {
        dumped = fdl_json_dump(value, JSON_ENCODE_ANY | JSON_COMPACT);
        if (!dumped)
            return fdl_fail_memory(error);
        unmark_all(dumped);
        text = (fdl_string){dumped, strlen(dumped)};
    }
    *to = (fdl_string){fdl_arena_copy(scratch, text.data, text.size), text.size};
    free(dumped);
    return to->data ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status store_cell(const json_t *value, fdl_dtype dtype, fdl_arena *scratch, void *to,
                             fdl_error *error)
{
    if (fdl_dtype_is_string(dtype))
        return store_text(value, scratch, to, error);
    if (json_is_integer(value) || json_is_boolean(value))
        return fdl_cell_store_int(json_integer_value(value) + json_is_true(value), dtype, to,
                                  error);
    if (json_is_real(value))
        return fdl_cell_store_float(json_real_value(value), dtype, to, error);
    if (json_is_array(value) || json_is_object(value))
        return fdl_fail(error, FDL_ERROR_DATA, "it has %s where a number should be",
                        json_is_array(value) ? "a list" : "an object");
    fdl_string text;
    fdl_json_cell(value, &text);
    return fdl_cell_store(text, FDL_DECIMAL_PLAIN, dtype, to, error);
}

typedef struct fill_state {
    const fdl_column *column;
    const int64_t *shape;
    fdl_arena *scratch;
    char *to;
} fill_state;

/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static fdl_status fill(fill_state *self, const json_t *value, int depth, fdl_error *error)
{
    const fdl_dtype dtype = self->column->dtype;
    if (depth == self->column->ndim || (self->column->ndim == 1 && !json_is_array(value))) {
        self->to += fdl_dtype_size(dtype);
        return store_cell(value, dtype, self->scratch, self->to - fdl_dtype_size(dtype), error);
    }
    if (!json_is_array(value) || (int64_t)json_array_size(value) != self->shape[depth])
        return fdl_fail(error, FDL_ERROR_DATA, "its lists differ in length or depth");
    for (size_t i = 0; i < json_array_size(value); i++)
        FDL_TRY(fill(self, json_array_get(value, i), depth + 1, error));
    return FDL_OK;
}

fdl_status fdl_json_store(const json_t *value, const fdl_column *column, fdl_arena *scratch,
                          fdl_tensor *tensor, fdl_error *error)
{
    const bool missing = !value || json_is_null(value);
    for (int i = 0; i < column->ndim; i++)
        tensor->shape[i] = FDL_MAX(column->shape[i], 0);
    if (column->ndim > 0 && !missing && fdl_json_measure(value, tensor->shape) == 0)
        tensor->shape[0] = 1;
    size_t size = 0;
    if (!fdl_shape_size(column->dtype, column->ndim, tensor->shape, &size) ||
        size > MAX_TENSOR_SIZE)
        return fdl_fail(error, FDL_ERROR_DATA, "its lists differ in length or depth");
    tensor->data = fdl_arena_alloc(scratch, size);
    if (!tensor->data)
        return fdl_fail_memory(error);
    if (missing && column->ndim > 0)
        return FDL_OK;
    return fill(&(fill_state){column, tensor->shape, scratch, tensor->data}, value, 0, error);
}
