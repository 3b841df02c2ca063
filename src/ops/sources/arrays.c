#include "ops/sources/arrays.h"

#include <string.h>

#include "core/base.h"
#include "core/columns.h"
#include "core/data_hash.h"
#include "core/error.h"
#include "ops/sources/copy_rows.h"

enum {
    FINGERPRINTED_ROWS = 1024,
    FINGERPRINTED_BYTES = 4096, /* of each row */
};

/* Arrays may be huge, or mapped from a disk, so only some evenly spaced rows are hashed. */
static void fingerprint(fdl_operator *op, const struct fdl_array_rows_column *column,
                        fdl_dtype dtype, int64_t count)
{
    for (int64_t i = 0; i < count && column->size > 0;
         i += FDL_DIVIDE_UP(count, FINGERPRINTED_ROWS)) {
        fdl_string row = {column->data + i * column->size, column->size};
        if (fdl_dtype_is_string(dtype))
            row = *(const fdl_string *)row.data;
        fdl_operator_fingerprint(op, row.data, FDL_MIN(row.size, FINGERPRINTED_BYTES));
    }
}

static fdl_status hash_row(void *rows, int64_t record, fdl_data_hash *hash, fdl_error *error)
{
    const fdl_array_rows *self = rows;
    for (int i = 0; i < self->count; i++) {
        const struct fdl_array_rows_column *column = &self->columns[i];
        const char *row = column->data + record * column->size;
        if (!column->holds_strings) {
            fdl_data_hash_add(hash, row, column->size);
            continue;
        }
        const fdl_string *strings = (const fdl_string *)row;
        for (size_t n = 0; n < column->size / sizeof *strings; n++)
            fdl_data_hash_add(hash, strings[n].data, strings[n].size);
    }
    return FDL_OK;
}

static fdl_status hash_data(const fdl_operator *op, uint64_t *hash, fdl_error *error)
{
    return fdl_data_hash_rows(op, hash_row, hash, error);
}

fdl_status fdl_array_rows_open(fdl_array_rows *rows, const fdl_array_set *set, fdl_operator *op,
                               fdl_error *error)
{
    rows->count = set->array_count;
    rows->columns = fdl_arena_zeroed(&op->arena, (size_t)rows->count, sizeof *rows->columns);
    if (!rows->columns)
        return fdl_fail_memory(error);
    for (int i = 0; i < rows->count; i++) {
        const fdl_column *column = &set->arrays[i].column;
        struct fdl_array_rows_column *row = &rows->columns[i];
        row->data = set->arrays[i].data;
        row->holds_strings = fdl_dtype_is_string(column->dtype);
        FDL_TRY(fdl_operator_declare(op, column, &row->id, error));
        if (op->schema.count == i)
            return fdl_fail(error, FDL_ERROR_USAGE, "two arrays are named '%s'", column->name);
        if (!row->data || !fdl_shape_size(column->dtype, column->ndim, column->shape, &row->size))
            return fdl_fail(error, FDL_ERROR_USAGE, "array '%s' needs data and a fixed shape",
                            column->name);
        fingerprint(op, row, column->dtype, set->record_count);
    }
    static const fdl_source_functions functions = {.hash_data = hash_data};
    op->as_source->functions = &functions;
    fdl_operator_set_count(op, FDL_MAX(set->record_count, 0));
    return FDL_OK;
}

fdl_status fdl_array_rows_run(void *rows, fdl_sample *sample, fdl_error *error)
{
    const fdl_array_rows *self = rows;
    for (int i = 0; i < self->count; i++) {
        const struct fdl_array_rows_column *column = &self->columns[i];
        fdl_sample_lend(sample, column->id, column->data + sample->ticket.record * column->size,
                        NULL);
    }
    return FDL_OK;
}

fdl_status fdl_array_rows_run_chunk(void *rows, fdl_columns *chunk, fdl_error *error)
{
    const fdl_array_rows *self = rows;
    const int64_t count = fdl_columns_row_count(chunk);
    for (int i = 0; i < self->count; i++) {
        const struct fdl_array_rows_column *column = &self->columns[i];
        if (!fdl_columns_needs(chunk, column->id))
            continue;
        if (!column->holds_strings) {
            fdl_write_rows(chunk, column->id, column->data, column->size);
            continue;
        }
        void *strings = fdl_columns_scratch(chunk, (size_t)count * column->size);
        if (!strings)
            break;
        fdl_copy_rows(chunk, strings, column->data, column->size);
        fdl_columns_lend_strings(chunk, column->id, NULL, strings);
    }
    return FDL_OK;
}

void fdl_array_rows_prefetch(const void *rows, int64_t index)
{
    const fdl_array_rows *self = rows;
    for (int i = 0; i < self->count; i++) {
        const struct fdl_array_rows_column *column = &self->columns[i];
        fdl_prefetch_row(column->data + index * column->size, column->size);
    }
}

fdl_status fdl_array_rows_peek(void *rows, int64_t index, int column, void *value, fdl_error *error)
{
    const struct fdl_array_rows_column *found = ((const fdl_array_rows *)rows)->columns;
    while (found->id != column)
        found++;
    memcpy(value, found->data + index * found->size, found->size);
    return FDL_OK;
}

typedef struct arrays {
    fdl_array_rows rows;
    const fdl_array_set *arrays;
} arrays;

static fdl_status open_arrays(void *state, fdl_operator *op, fdl_error *error)
{
    arrays *self = state;
    return fdl_array_rows_open(&self->rows, self->arrays, op, error);
}

const fdl_descriptor fdl_arrays_op = {
    .name = "arrays",
    .help = "Reads the rows of arrays in the program's memory.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(arrays, arrays, POINTER), .required = true,
             .help = "Given by fdl_pipeline_add_arrays()."},
            {0},
        },
    .state_size = sizeof(arrays),
    .open = open_arrays,
    .run = fdl_array_rows_run,
    .run_chunk = fdl_array_rows_run_chunk,
    .prefetch = fdl_array_rows_prefetch,
    .peek = fdl_array_rows_peek,
};
