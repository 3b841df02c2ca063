/* Reads a chunk of a resident Arrow table's rows, one column after another. */
#include <string.h>

#include "core/columns.h"
#include "ops/sources/arrow_table.h"
#include "ops/sources/copy_rows.h"

/* Neighbouring rows of a chunk that are neighbours in one record batch too. */
typedef struct row_run {
    const part *rows;
    int64_t first; /* in the table */
    int64_t count;
} row_run;

/* Returns the number of runs. */
static int64_t find_runs(const arrow *self, const fdl_columns *chunk, row_run *runs)
{
    int64_t count = 0;
    for (int64_t row = 0; row < chunk->count; row += runs[count++].count) {
        const int64_t first = chunk->indices[row];
        const part *rows = find_part(self, first);
        const int64_t most = FDL_MIN(chunk->count - row, rows->first + rows->batch.length - first);
        int64_t length = 1;
        while (length < most && chunk->indices[row + length] == first + length)
            length++;
        runs[count] = (row_run){rows, first, length};
    }
    return count;
}

/* Stores one row's value as the reader of samples finds it, or else marks the row as bad. */
static fdl_status read_one(const arrow *self, fdl_columns *chunk, const part *rows, int64_t row,
                           int position, char *to, size_t size, fdl_error *error)
{
    fdl_arrow_value value;
    const int64_t index = chunk->indices[row];
    const fdl_status status = find_value(self, rows, index, position, chunk->arena, &value, error);
    if (status == FDL_OK) {
        memcpy(to, value.tensor.data, size);
        return FDL_OK;
    }
    memset(to, 0, size);
    if (blame(self, index, position, status, error) != FDL_ERROR_DATA)
        return status;
    fdl_columns_fail(chunk, row, "%s", error->message);
    return FDL_OK;
}

static fdl_status write_column(const arrow *self, fdl_columns *chunk, const row_run *runs,
                               int64_t run_count, int position, fdl_error *error)
{
    const fdl_arrow_column *column = &self->chosen.at[position];
    const int id = self->first_id + position;
    const bool holds_strings = fdl_dtype_is_string(column->column.dtype);
    const size_t size =
        holds_strings ? sizeof(fdl_string) : chunk->sample->op->schema.fields[id].size;
    char *elements = holds_strings ? fdl_columns_scratch(chunk, (size_t)chunk->count * size)
                                   : fdl_columns_write(chunk, id, NULL);
    if (!elements)
        return chunk->sample->failure;
    int64_t row = 0;
    for (const row_run *run = runs; run < runs + run_count; row += run++->count) {
        if (fdl_arrow_values_read(column, &run->rows->batch, run->first - run->rows->first,
                                  run->count, elements + (size_t)row * size))
            continue;
        for (int64_t i = row; i < row + run->count; i++)
            FDL_TRY(read_one(self, chunk, run->rows, i, position, elements + (size_t)i * size, size,
                             error));
    }
    if (holds_strings)
        fdl_write_strings(chunk, id, (const fdl_string *)elements, chunk->count);
    return FDL_OK;
}

static fdl_status run_resident_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const arrow *self = state;
    row_run *runs = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *runs);
    if (!runs)
        return chunk->sample->failure;
    const int64_t run_count = find_runs(self, chunk, runs);
    for (int i = 0; i < self->chosen.count; i++) {
        if (fdl_columns_needs(chunk, self->first_id + i))
            FDL_TRY(write_column(self, chunk, runs, run_count, i, error));
    }
    return FDL_OK;
}

fdl_status fdl_arrow_choose_chunks(void *state, fdl_operator *op, fdl_error *error)
{
    const arrow *self = state;
    bool takes_chunks = self->source.resident;
    for (int i = 0; i < self->chosen.count; i++) {
        const fdl_field *field = &op->schema.fields[self->first_id + i];
        if (fdl_operator_needs(op, self->first_id + i))
            takes_chunks &= field->fixed || (field->column.ndim == 0 && !self->chosen.at[i].path);
    }
    op->chunks.run = takes_chunks ? run_resident_chunk : NULL;
    return FDL_OK;
}
