#include "formats/json/value.h"

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "formats/json/compact.h"
#include "formats/json/escapes.h"
#include "formats/json/integers.h"

#define MAX_TENSOR_SIZE (UINT64_C(8) << 30) /* more than the longest row can fill */

enum {
    INTEGERS_AT_ONCE = 256,
};

int fdl_json_measure(const fdl_json_value *value, int64_t shape[FDL_MAX_DIMS])
{
    for (int ndim = 0;; value++) {
        if (!fdl_json_is_list(value))
            return ndim;
        if (ndim == FDL_MAX_DIMS)
            return -1;
        shape[ndim++] = value->count;
        if (value->span == 1)
            return ndim;
    }
}

fdl_string fdl_json_to_text(const fdl_json_value *value, fdl_arena *scratch)
{
    const bool string = value->kind == FDL_JSON_STRING;
    if (string && !value->escapes)
        return fdl_json_text(value);
    char *text = fdl_arena_alloc(scratch, fdl_json_compact_room(value));
    if (!text)
        return (fdl_string){0};
    const char *end = string ? fdl_json_unescape(fdl_json_text(value), text)
                             : fdl_json_write_compact(value, text);
    return (fdl_string){text, (size_t)(end - text)};
}

static fdl_status store_text(const fdl_json_value *value, fdl_arena *scratch, fdl_string *to,
                             fdl_error *error)
{
    /* pandas writes a missing text as NaN. */
    if (value->kind == FDL_JSON_NULL ||
        (value->kind == FDL_JSON_NOT_FINITE && *value->text == 'N')) {
        *to = (fdl_string){"", 0};
    } else if (value->kind == FDL_JSON_REAL) {
        const fdl_number_text number = fdl_format_float(fdl_strtod(value->text, NULL));
        *to = (fdl_string){fdl_arena_text(scratch, number.text), strlen(number.text)};
    } else {
        *to = fdl_json_to_text(value, scratch);
        to->data = to->data ? fdl_arena_copy(scratch, to->data, to->size) : NULL;
    }
    return to->data ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status store_cell(const fdl_json_value *value, fdl_dtype dtype, fdl_arena *scratch,
                             void *to, fdl_error *error)
{
    if (fdl_dtype_is_string(dtype))
        return store_text(value, scratch, to, error);
    switch (value->kind) {
    case FDL_JSON_NULL:
        return fdl_cell_store((fdl_string){"", 0}, FDL_DECIMAL_PLAIN, dtype, to, error);
    case FDL_JSON_BOOL:
        return fdl_cell_store_int(*value->text == 't', dtype, to, error);
    case FDL_JSON_INTEGER:
        return fdl_cell_store_int(fdl_json_read_integer(&(const char *){value->text}), dtype, to,
                                  error);
    case FDL_JSON_REAL:
        return fdl_cell_store_float(fdl_strtod(value->text, NULL), dtype, to, error);
    case FDL_JSON_LIST:
    case FDL_JSON_INTEGER_LIST:
    case FDL_JSON_OBJECT:
        return fdl_fail(error, FDL_ERROR_DATA, "it has %s where a number should be",
                        fdl_json_is_list(value) ? "a list" : "an object");
    default:
        break;
    }
    fdl_string text = fdl_json_to_text(value, scratch);
    if (!text.data || !(text.data = fdl_padded_copy(scratch, text)))
        return fdl_fail_memory(error);
    return fdl_cell_store(text, FDL_DECIMAL_PLAIN, dtype, to, error);
}

/* Stores the elements of a list of integers, which a double holds exactly, in any numeric type. */
static fdl_status store_integers(const fdl_json_value *list, fdl_dtype dtype, char *to,
                                 fdl_error *error)
{
    const char *at = list->text + 1;
    if (dtype == FDL_INT64) {
        fdl_json_read_integers(&at, (int64_t *)to, list->count);
        return FDL_OK;
    }
    const size_t size = fdl_dtype_size(dtype);
    for (size_t left = list->count, count = 0; left > 0; left -= count, to += count * size) {
        int64_t integers[INTEGERS_AT_ONCE];
        double numbers[INTEGERS_AT_ONCE];
        count = FDL_MIN(left, INTEGERS_AT_ONCE);
        fdl_json_read_integers(&at, integers, count);
        fdl_numbers_load(FDL_INT64, integers, numbers, count);
        /* fdl_numbers_store() would take any number as a bool, and gives no message. */
        size_t done = dtype == FDL_BOOL ? 0 : fdl_numbers_store(dtype, numbers, to, count);
        for (; done < count; done++)
            FDL_TRY(fdl_cell_store_int(integers[done], dtype, to + done * size, error));
    }
    return FDL_OK;
}

static fdl_status store_integers_as_text(const fdl_json_value *list, fdl_arena *scratch,
                                         fdl_string *to, fdl_error *error)
{
    const char *at = list->text + 1;
    for (uint32_t i = 0; i < list->count; i++, at++) {
        const char *number = at += *at == ' ';
        fdl_json_read_integer(&at);
        to[i].size = (size_t)(at - number);
        if (!(to[i].data = fdl_arena_copy(scratch, number, to[i].size)))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

typedef struct fill_state {
    const fdl_column *column;
    const int64_t *shape;
    fdl_arena *scratch;
    char *to;
} fill_state;

/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static fdl_status fill(fill_state *self, const fdl_json_value *value, int depth, fdl_error *error)
{
    const fdl_dtype dtype = self->column->dtype;
    const int ndim = self->column->ndim;
    char *to = self->to;
    if (depth == ndim || (ndim == 1 && !fdl_json_is_list(value))) {
        self->to += fdl_dtype_size(dtype);
        return store_cell(value, dtype, self->scratch, to, error);
    }
    const bool integers = value->kind == FDL_JSON_INTEGER_LIST;
    if (!fdl_json_is_list(value) || value->count != self->shape[depth] ||
        (integers && depth + 1 < ndim))
        return fdl_fail(error, FDL_ERROR_DATA, "its lists differ in length or depth");
    if (integers) {
        self->to += value->count * fdl_dtype_size(dtype);
        if (!fdl_dtype_is_string(dtype))
            return store_integers(value, dtype, to, error);
        return store_integers_as_text(value, self->scratch, (fdl_string *)to, error);
    }
    const fdl_json_value *end = fdl_json_after(value);
    for (const fdl_json_value *element = value + 1; element < end;
         element = fdl_json_after(element))
        FDL_TRY(fill(self, element, depth + 1, error));
    return FDL_OK;
}

fdl_status fdl_json_store(const fdl_json_value *value, const fdl_column *column, fdl_arena *scratch,
                          fdl_tensor *tensor, fdl_error *error)
{
    static const fdl_json_value null = {.span = 1, .kind = FDL_JSON_NULL};
    value = value ? value : &null;
    const bool missing = value->kind == FDL_JSON_NULL;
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
