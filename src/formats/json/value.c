#include "formats/json/value.h"

#include <math.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/json/compact.h"
#include "formats/json/number.h"

enum {
    INTEGERS_AT_ONCE = 256,
    MIN_REFUSED_COUNT = 1 << 16,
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

fdl_string fdl_json_to_text(const fdl_json_parser *parser, const fdl_json_value *value)
{
    const bool string = value->kind == FDL_JSON_STRING;
    if (string && !value->escapes)
        return fdl_json_text(value);
    char *text = fdl_arena_alloc(parser->scratch, fdl_json_compact_room(value));
    if (!text)
        return (fdl_string){0};
    const char *end = string ? parser->kernels->unescape(fdl_json_text(value), text)
                             : fdl_json_write_compact(parser->kernels, value, text);
    return (fdl_string){text, (size_t)(end - text)};
}

static fdl_status store_text(const fdl_json_parser *parser, const fdl_json_value *value,
                             fdl_string *to, fdl_error *error)
{
    /* pandas writes a missing text as NaN. */
    if (value->kind == FDL_JSON_NULL ||
        (value->kind == FDL_JSON_NOT_FINITE && *value->text == 'N')) {
        *to = (fdl_string){"", 0};
    } else if (value->kind == FDL_JSON_REAL) {
        const fdl_number_text number = fdl_format_float(fdl_json_real(value));
        *to = (fdl_string){fdl_arena_text(parser->scratch, number.text), strlen(number.text)};
    } else {
        *to = fdl_json_to_text(parser, value);
    }
    return to->data ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status store_cell(const fdl_json_parser *parser, const fdl_json_value *value,
                             fdl_dtype dtype, void *to, fdl_error *error)
{
    if (fdl_dtype_is_string(dtype))
        return store_text(parser, value, to, error);
    if (value->kind == FDL_JSON_INTEGER)
        return fdl_cell_store_int(fdl_json_integer(value), dtype, to, error);
    if (value->kind == FDL_JSON_REAL)
        return fdl_cell_store_float(fdl_json_real(value), dtype, to, error);
    if (value->kind == FDL_JSON_BOOL)
        return fdl_cell_store_int(*value->text == 't', dtype, to, error);
    if (value->kind == FDL_JSON_NULL)
        return fdl_cell_store_float(NAN, dtype, to, error);
    if (fdl_json_is_list(value) || value->kind == FDL_JSON_OBJECT)
        return fdl_fail(error, FDL_ERROR_DATA, "it has %s where a number should be",
                        fdl_json_is_list(value) ? "a list" : "an object");
    const fdl_string text = fdl_json_to_text(parser, value);
    return text.data ? fdl_cell_store(text, FDL_DECIMAL_PLAIN, dtype, to, error)
                     : fdl_fail_memory(error);
}

/* Stores integers that a double holds exactly in any numeric type. */
static fdl_status narrow_integers(const int64_t *from, size_t total, fdl_dtype dtype, char *to,
                                  fdl_error *error)
{
    const size_t size = fdl_dtype_size(dtype);
    for (size_t count = 0; total > 0; total -= count, from += count, to += count * size) {
        double numbers[INTEGERS_AT_ONCE];
        count = FDL_MIN(total, INTEGERS_AT_ONCE);
        fdl_numbers_load(FDL_INT64, from, numbers, count);
        /* fdl_numbers_store() would take any number as a bool, and gives no message. */
        size_t done = dtype == FDL_BOOL ? 0 : fdl_numbers_store(dtype, numbers, to, count);
        for (; done < count; done++)
            FDL_TRY(fdl_cell_store_int(from[done], dtype, to + done * size, error));
    }
    return FDL_OK;
}

static void split_integers(const fdl_json_value *list, fdl_string *to)
{
    const char *at = list->text + 1;
    for (uint32_t i = 0; i < list->count; at += to[i++].size + 1) {
        at += *at == ' ';
        to[i] = (fdl_string){at, strcspn(at, ",]")};
    }
}

static fdl_status store_integer_list(const fdl_json_parser *parser, const fdl_json_value *list,
                                     fdl_dtype dtype, void *to, fdl_error *error)
{
    if (fdl_dtype_is_string(dtype)) {
        split_integers(list, to);
        return FDL_OK;
    }
    int64_t *integers =
        dtype == FDL_INT64 ? to : fdl_arena_alloc(parser->scratch, list->count * sizeof *integers);
    if (!integers)
        return fdl_fail_memory(error);
    parser->kernels->read_integer_list(fdl_json_text(list), integers);
    return integers == to ? FDL_OK : narrow_integers(integers, list->count, dtype, to, error);
}

static fdl_status fail_ragged(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "its lists differ in length or depth");
}

typedef struct fill_state {
    const fdl_json_parser *parser;
    fdl_dtype dtype;
    size_t element_size;
    char *to;
    fdl_error *error;
} fill_state;

/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static fdl_status fill(fill_state *self, const fdl_json_value *list, int ndim, const int64_t *shape)
{
    const bool integers = list->kind == FDL_JSON_INTEGER_LIST;
    if (!fdl_json_is_list(list) || list->count != *shape || (integers && ndim > 1))
        return fail_ragged(self->error);
    char *to = self->to;
    self->to += ndim == 1 ? list->count * self->element_size : 0;
    if (integers)
        return store_integer_list(self->parser, list, self->dtype, to, self->error);
    const fdl_json_value *element = list + 1;
    for (size_t i = 0; i < list->count; i++, element = fdl_json_after(element)) {
        FDL_TRY(ndim > 1 ? fill(self, element, ndim - 1, shape + 1)
                         : store_cell(self->parser, element, self->dtype,
                                      to + i * self->element_size, self->error));
    }
    return FDL_OK;
}

/* Only the first element at each depth is measured. If the others are shorter, the shape can have
 * more elements than the text has bytes, so a large one is refused before it takes memory. */
static bool measure_for(const fdl_json_value *value, const fdl_column *column, int64_t *shape,
                        size_t *count)
{
    int64_t found[FDL_MAX_DIMS] = {1};
    const bool missing = !value || value->kind == FDL_JSON_NULL;
    const int depth = missing ? 0 : fdl_json_measure(value, found);
    const int measured = missing ? 0 : depth < 0 ? FDL_MAX_DIMS : FDL_MAX(depth, 1);
    bool fits = true;
    *count = 1;
    for (int i = 0; i < column->ndim; i++) {
        shape[i] = i < measured ? found[i] : FDL_MAX(column->shape[i], 0);
        fits &= column->shape[i] == FDL_VARIES || column->shape[i] == shape[i];
        fits &= !__builtin_mul_overflow(*count, shape[i], count);
    }
    return fits && (missing || *count < FDL_MAX(value->size, MIN_REFUSED_COUNT));
}

fdl_status fdl_json_shape(const fdl_json_value *value, const fdl_column *column, int64_t *shape,
                          size_t *count, fdl_error *error)
{
    if (measure_for(value, column, shape, count))
        return FDL_OK;
    measure_for(NULL, column, shape, count);
    return fail_ragged(error);
}

fdl_status fdl_json_store(const fdl_json_parser *parser, const fdl_json_value *value,
                          const fdl_column *column, const int64_t *shape, void *to,
                          fdl_error *error)
{
    static const fdl_json_value null = {.span = 1, .kind = FDL_JSON_NULL};
    value = value ? value : &null;
    if (column->ndim == 0)
        return store_cell(parser, value, column->dtype, to, error);
    if (value->kind == FDL_JSON_NULL && shape[0] == 0)
        return FDL_OK;
    if (column->ndim == 1 && shape[0] == 1 && !fdl_json_is_list(value))
        return store_cell(parser, value, column->dtype, to, error);
    fill_state self = {parser, column->dtype, fdl_dtype_size(column->dtype), to, error};
    return fill(&self, value, column->ndim, shape);
}
