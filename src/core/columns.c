/* The calls that an operator's `run_chunk` makes. */
#include "core/columns.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

/* Returns where to describe the misuse; see fdl_sample_fail(). */
static fdl_error *misuse(fdl_columns *chunk)
{
    return fdl_sample_fail(chunk->sample, FDL_ERROR_USAGE);
}

void *fdl_columns_scratch(fdl_columns *chunk, size_t size)
{
    return fdl_sample_check_memory(chunk->sample, fdl_arena_alloc(chunk->arena, size), size);
}

static void *new_array(fdl_columns *chunk, int64_t count, size_t size)
{
    size_t total = 0;
    const bool overflows = __builtin_mul_overflow(count, size, &total);
    return fdl_columns_scratch(chunk, overflows ? SIZE_MAX : total);
}

static void *new_zeros_by_row(fdl_columns *chunk, size_t size)
{
    void *array = new_array(chunk, chunk->count, size);
    return array ? memset(array, 0, (size_t)chunk->count * size) : NULL;
}

/* The number of elements in one row, or -1 if the column cannot have that shape. */
static inline int64_t count_in_row(fdl_columns *chunk, const fdl_column *column,
                                   const int64_t *shape)
{
    if (column->ndim == 1 && column->shape[0] == FDL_VARIES && (uint64_t)*shape <= INT32_MAX)
        return *shape;
    size_t size = 0;
    return fdl_sample_check_shape(chunk->sample, column, shape, &size)
               ? (int64_t)(size / fdl_dtype_size(column->dtype))
               : -1;
}

/* Sets the offsets from the shapes, if a length varies. Returns the number of elements in all rows,
 * or -1 on failure. */
static int64_t count_elements(fdl_columns *chunk, fdl_values *values, const int64_t *shapes)
{
    const fdl_column *column = values->column;
    const bool varies = fdl_column_varying(column) > 0;
    int64_t count = shapes ? 0 : column->ndim == 0 ? 1 : count_in_row(chunk, column, column->shape);
    int64_t *offsets = NULL;
    if (count < 0 || (varies && !(offsets = new_array(chunk, chunk->count + 1, sizeof *offsets))))
        return -1;

    __int128 total = (__int128)chunk->count * count;
    for (int64_t row = 0; shapes && row < chunk->count; row++, total += count) {
        if ((count = count_in_row(chunk, column, shapes + row * column->ndim)) < 0)
            return -1;
        if (varies)
            offsets[row] = (int64_t)total;
    }
    if (total > FDL_MAX_LENGTH) {
        fdl_sample_check_memory(chunk->sample, NULL, SIZE_MAX);
        return -1;
    }
    if (varies) {
        offsets[chunk->count] = (int64_t)total;
        values->offsets = offsets;
        values->shapes = shapes;
    }
    return (int64_t)total;
}

static const fdl_tensor *input_at(const fdl_columns *chunk, int64_t row, int place)
{
    return &chunk->inputs[row][place].tensor;
}

/* Gives `values` the bytes and offsets of these strings. Its `data` is NULL on failure. */
static void join_strings(fdl_columns *chunk, const fdl_string *strings, int64_t count,
                         fdl_values *values)
{
    int64_t *offsets = new_array(chunk, count + 1, sizeof *offsets);
    values->data = NULL;
    if (!offsets)
        return;
    offsets[0] = 0;
    for (int64_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + (int64_t)strings[i].size;
    char *bytes = fdl_columns_scratch(chunk, (size_t)offsets[count]);
    for (int64_t i = 0; bytes && i < count; i++) {
        if (strings[i].size > 0)
            memcpy(bytes + offsets[i], strings[i].data, strings[i].size);
    }
    values->string_offsets = offsets;
    values->data = bytes;
}

static void concatenate_elements(fdl_columns *chunk, int place, int64_t total, fdl_values *values)
{
    if (chunk->count == 1) {
        values->data = input_at(chunk, 0, place)->data;
        return;
    }
    const size_t element_size = fdl_dtype_size(values->column->dtype);
    char *to = new_array(chunk, total, element_size);
    values->data = to;
    size_t size = (size_t)(total / chunk->count) * element_size;
    for (int64_t row = 0; to && row < chunk->count; row++, to += size) {
        if (values->offsets)
            size = (size_t)(values->offsets[row + 1] - values->offsets[row]) * element_size;
        memcpy(to, input_at(chunk, row, place)->data, size);
    }
}

/* The column's place among each row's inputs, or -1 if it did not arrive in all rows. */
static int find_input(const fdl_columns *chunk, int id)
{
    const fdl_operator *op = chunk->sample->op;
    if (!chunk->inputs || op->input_count == 0 || !fdl_schema_has(&op->inputs[0]->schema, id))
        return -1;
    const int place = chunk->input_places ? chunk->input_places[id] : id;
    for (int64_t row = 0; place >= 0 && row < chunk->count; row++) {
        if (!input_at(chunk, row, place)->data)
            return -1;
    }
    return place;
}

/* Makes a column of the values that arrived row by row. Its `data` stays NULL on failure. */
static void make_input_column(fdl_columns *chunk, int id, fdl_values *values)
{
    const fdl_operator *op = chunk->sample->op;
    const int place = find_input(chunk, id);
    if (place < 0) {
        fdl_error_set(misuse(chunk), FDL_NOT_YET_WRITTEN, op->schema.fields[id].column.name);
        return;
    }
    const fdl_column *column = values->column = &op->inputs[0]->schema.fields[id].column;
    const size_t shape_size = (size_t)column->ndim * sizeof(int64_t);
    int64_t *shapes = NULL;
    if (fdl_column_varying(column) > 0 && !(shapes = new_array(chunk, chunk->count, shape_size)))
        return;
    for (int64_t row = 0; shapes && row < chunk->count; row++)
        memcpy(shapes + row * column->ndim, input_at(chunk, row, place)->shape, shape_size);
    const int64_t total = count_elements(chunk, values, shapes);
    if (total >= 0)
        concatenate_elements(chunk, place, total, values);
    if (fdl_dtype_is_string(column->dtype))
        chunk->by_id[id].lent = values->data;
}

fdl_values fdl_columns_read(fdl_columns *chunk, int column)
{
    if (!fdl_sample_field(chunk->sample, column))
        return (fdl_values){0};
    fdl_column_state *state = &chunk->by_id[column];
    fdl_values *values = &state->values;
    if (!values->data)
        make_input_column(chunk, column, values);
    if (state->lent)
        join_strings(chunk, state->lent, fdl_values_count(values, chunk->count), values);
    state->lent = NULL;
    return values->data ? *values : (fdl_values){0};
}

static const int64_t *copy_integers(fdl_columns *chunk, const int64_t *from, int64_t count)
{
    int64_t *copy = new_array(chunk, count, sizeof *copy);
    return copy ? memcpy(copy, from, (size_t)count * sizeof *copy) : NULL;
}

/* Describes a column's new values, apart from their data. Returns the number of elements, or -1. */
static int64_t begin_write(fdl_columns *chunk, int id, bool as_strings, const int64_t *shapes,
                           fdl_values *values)
{
    const fdl_field *field = fdl_sample_field(chunk->sample, id);
    if (!field)
        return -1;
    if (fdl_dtype_is_string(field->column.dtype) != as_strings) {
        fdl_sample_fail_dtype(chunk->sample, id, as_strings ? "strings" : "numbers");
        return -1;
    }
    *values = (fdl_values){&field->column};
    if (shapes && !(shapes = copy_integers(chunk, shapes, chunk->count * field->column.ndim)))
        return -1;
    return count_elements(chunk, values, shapes);
}

static void *end_write(fdl_columns *chunk, int id, fdl_values *values, void *data)
{
    values->data = data;
    if (data)
        chunk->by_id[id] = (fdl_column_state){*values, chunk->sample->op};
    return data;
}

void *fdl_columns_write(fdl_columns *chunk, int column, const int64_t *shapes)
{
    fdl_values values;
    const int64_t total = begin_write(chunk, column, false, shapes, &values);
    if (total < 0)
        return NULL;
    /* The last operator to write a column writes it straight into the batch. */
    const fdl_output_slot *slot = &chunk->sample->output_slots[column];
    const fdl_operator *op = chunk->sample->op;
    if (chunk->in_batch && slot->row && slot->writer == op->id && chunk->by_id[column].writer != op)
        return end_write(chunk, column, &values, slot->row);
    return end_write(chunk, column, &values,
                     new_array(chunk, total, fdl_dtype_size(values.column->dtype)));
}

/* Whether the `count` + 1 numbers start with 0 and never fall. The loop has no branch, so that the
 * compiler vectorises it. */
static bool are_offsets(const int64_t *offsets, int64_t count)
{
    uint64_t signs = 0;
    for (int64_t i = 1; i <= count; i++)
        signs |= (uint64_t)offsets[i] | ((uint64_t)offsets[i] - (uint64_t)offsets[i - 1]);
    return offsets[0] == 0 && signs >> 63 == 0;
}

char *fdl_columns_write_strings(fdl_columns *chunk, int column, const int64_t *shapes,
                                const int64_t *string_offsets)
{
    fdl_values values;
    const int64_t total = begin_write(chunk, column, true, shapes, &values);
    if (total < 0)
        return NULL;
    if (!string_offsets || !are_offsets(string_offsets, total)) {
        fdl_error_set(misuse(chunk), "column '%s' needs offsets that start with 0 and never fall",
                      values.column->name);
        return NULL;
    }
    values.string_offsets = copy_integers(chunk, string_offsets, total + 1);
    return values.string_offsets
               ? end_write(chunk, column, &values, new_array(chunk, string_offsets[total], 1))
               : NULL;
}

void fdl_columns_lend_strings(fdl_columns *chunk, int column, const int64_t *shapes,
                              const fdl_string *strings)
{
    fdl_values values;
    if (begin_write(chunk, column, true, shapes, &values) >= 0 &&
        end_write(chunk, column, &values, (void *)strings))
        chunk->by_id[column].lent = strings;
}

void fdl_columns_lend_numbers(fdl_columns *chunk, int column, const void *numbers)
{
    fdl_values values;
    if (begin_write(chunk, column, false, NULL, &values) >= 0)
        end_write(chunk, column, &values, (void *)numbers);
}

/* Gives the sample the ticket of one row, so that the calls of sample.h answer for that row. */
static bool select_row(fdl_columns *chunk, int64_t row)
{
    const bool exists = row >= 0 && row < chunk->count;
    if (exists)
        chunk->sample->ticket = chunk->tickets[row];
    else
        fdl_error_set(misuse(chunk), "there is no row %" PRId64 " in a chunk of %" PRId64, row,
                      chunk->count);
    return exists;
}

static fdl_row_mark *mark_of(fdl_columns *chunk, int64_t row)
{
    if (!chunk->marks)
        chunk->marks = new_zeros_by_row(chunk, sizeof *chunk->marks);
    return chunk->marks && select_row(chunk, row) ? &chunk->marks[row] : NULL;
}

void fdl_columns_fail(fdl_columns *chunk, int64_t row, const char *format, ...)
{
    fdl_row_mark *mark = mark_of(chunk, row);
    if (!mark || mark->failure)
        return;
    fdl_error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    mark->failure = fdl_sample_check_memory(
        chunk->sample, fdl_arena_text(chunk->arena, error.message), strlen(error.message));
}

int64_t fdl_columns_fail_element(fdl_columns *chunk, const fdl_values *values, int64_t element,
                                 const fdl_error *error)
{
    const int64_t row = values->offsets ? fdl_find_end(values->offsets + 1, chunk->count, element)
                                        : element / fdl_values_flat(values, 1).shape[0];
    fdl_columns_fail(chunk, row, "%s", error->message);
    return fdl_values_flat(values, row + 1).shape[0];
}

void fdl_columns_drop(fdl_columns *chunk, int64_t row)
{
    fdl_row_mark *mark = mark_of(chunk, row);
    fdl_sample_drop(chunk->sample); /* which checks that the operator may drop samples */
    if (mark)
        mark->dropped = true;
}

double fdl_columns_random(fdl_columns *chunk, int64_t row)
{
    if (!chunk->randoms)
        chunk->randoms = new_zeros_by_row(chunk, sizeof *chunk->randoms);
    return chunk->randoms && select_row(chunk, row)
               ? fdl_sample_draw(chunk->sample, &chunk->randoms[row])
               : 0;
}

uint64_t fdl_columns_key(fdl_columns *chunk, int64_t row)
{
    return select_row(chunk, row) ? fdl_sample_key(chunk->sample) : 0;
}

int64_t fdl_columns_epoch(fdl_columns *chunk, int64_t row)
{
    return select_row(chunk, row) ? fdl_sample_epoch(chunk->sample) : 0;
}

int64_t fdl_columns_row_count(const fdl_columns *chunk)
{
    return chunk->count;
}

const int64_t *fdl_columns_indices(const fdl_columns *chunk)
{
    return chunk->indices;
}

int fdl_columns_find(fdl_columns *chunk, const char *name)
{
    return fdl_sample_column(chunk->sample, name);
}

const fdl_column *fdl_columns_input(const fdl_columns *chunk, int position)
{
    return fdl_sample_input(chunk->sample, position);
}

bool fdl_columns_needs(const fdl_columns *chunk, int column)
{
    return fdl_sample_needs(chunk->sample, column);
}

void **fdl_columns_local(fdl_columns *chunk)
{
    return fdl_sample_local(chunk->sample);
}

bool fdl_columns_cancelled(const fdl_columns *chunk)
{
    return fdl_sample_cancelled(chunk->sample);
}
