/* Reads a chunk of an Arrow table's rows, one column after another. */
#include <string.h>

#include "core/columns.h"
#include "ops/sources/arrow_table.h"

enum {
    MIN_ADJACENT_ROWS = 16, /* that are worth a call of their own for each column */
    ROWS_PREFETCHED = 4,
};

typedef struct reading {
    const arrow *table;
    fdl_columns *chunk;
    const part *parts;
    int64_t *part_numbers;  /* by row */
    fdl_arrow_rows *pieces; /* which together are the chunk's rows, in order */
    int64_t piece_count;
    int64_t *left; /* room for the rows that fdl_arrow_cells_read() leaves */
    size_t size;   /* of the strings and lists so far */
} reading;

/* One column's values in all rows. */
typedef struct found_values {
    /* `size` bytes for each row: its numbers, or an fdl_string that points at its elements. */
    char *rows;
    size_t size;
    int64_t *shapes; /* NULL unless a length varies */
} found_values;

static void *new_by_row(fdl_columns *chunk, size_t size)
{
    return fdl_columns_scratch(chunk, (size_t)chunk->count * size);
}

/* Divides the rows into runs of neighbours. From the first short run on, they are one piece. */
static void find_pieces(reading *self)
{
    const int64_t count = self->chunk->count, *indices = self->chunk->indices;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        const part *own = find_part(self->table, indices[first]);
        const int64_t most =
            FDL_MIN(count, first + own->first + own->batch.length - indices[first]);
        for (; end < most && indices[end] == indices[first] + end - first; end++)
            self->part_numbers[end] = own - self->parts;
        const bool are_adjacent = first == 0 || end - first >= MIN_ADJACENT_ROWS || end == count;
        for (; !are_adjacent && end < count; end++)
            self->part_numbers[end] = find_part(self->table, indices[end]) - self->parts;
        self->pieces[self->piece_count++] = (fdl_arrow_rows){
            indices + first, self->part_numbers + first, end - first, are_adjacent};
    }
}

/* Finds one row's value as the reader of samples does, or else marks the row as bad. */
static fdl_status read_one(const reading *self, int position, int64_t row, bool is_fixed,
                           const found_values *found, fdl_error *error)
{
    const fdl_column *column = &self->table->chosen.at[position].column;
    const int64_t index = self->chunk->indices[row];
    fdl_arrow_value value;
    fdl_tensor *tensor = &value.tensor;
    const fdl_status status = find_value(self->table, &self->parts[self->part_numbers[row]], index,
                                         position, self->chunk->arena, &value, error);
    if (status != FDL_OK) {
        if (blame(self->table, index, position, status, error) != FDL_ERROR_DATA)
            return status;
        fdl_columns_fail(self->chunk, row, "%s", error->message);
        *tensor = (fdl_tensor){NULL, column->dtype, FDL_HOST, column->ndim};
        for (int i = 0; i < column->ndim; i++)
            tensor->shape[i] = FDL_MAX(column->shape[i], 0);
    }
    char *to = found->rows + (size_t)row * found->size;
    if (!is_fixed && column->ndim > 0)
        *(fdl_string *)to = (fdl_string){tensor->data, fdl_tensor_size(tensor)};
    else if (tensor->data)
        memcpy(to, tensor->data, found->size);
    else
        memset(to, 0, found->size);
    if (found->shapes)
        memcpy(found->shapes + row * column->ndim, tensor->shape,
               (size_t)column->ndim * sizeof *tensor->shape);
    return FDL_OK;
}

/* Writes a column of lists, from where each row's elements are. A bad row has no data. */
static void write_lists(fdl_columns *chunk, int id, const fdl_column *column,
                        const found_values *found)
{
    const fdl_string *rows = (const fdl_string *)found->rows;
    const bool holds_strings = fdl_dtype_is_string(column->dtype);
    size_t total = 0;
    for (int64_t row = 0; row < chunk->count; row++) {
        if (found->shapes && column->ndim == 1)
            found->shapes[row] =
                (int64_t)(rows[row].size >> __builtin_ctzll(fdl_dtype_size(column->dtype)));
        total += rows[row].size;
    }
    char *elements = holds_strings ? fdl_columns_scratch(chunk, total)
                                   : fdl_columns_write(chunk, id, found->shapes);
    char *to = elements;
    for (int64_t row = 0; to && row < chunk->count; to += rows[row++].size) {
        __builtin_prefetch(rows[FDL_MIN(row + ROWS_PREFETCHED, chunk->count - 1)].data);
        if (rows[row].data)
            memcpy(to, rows[row].data, rows[row].size);
        else
            memset(to, 0, rows[row].size);
    }
    if (holds_strings)
        fdl_columns_lend_strings(chunk, id, found->shapes, (const fdl_string *)elements);
}

/* The bytes of a column of strings or lists. A bad row has no data. */
static size_t total_size(const fdl_column *column, const fdl_string *rows, int64_t count)
{
    size_t size = 0;
    for (int64_t row = 0; row < count; row++)
        size += rows[row].size;
    for (int64_t row = 0; column->ndim > 0 && fdl_dtype_is_string(column->dtype) && row < count;
         row++) {
        const fdl_string *strings = (const fdl_string *)rows[row].data;
        for (size_t i = 0; strings && i < rows[row].size / sizeof *strings; i++)
            size += strings[i].size;
    }
    return size;
}

static fdl_status write_column(reading *self, int position, fdl_error *error)
{
    fdl_columns *chunk = self->chunk;
    const arrow *table = self->table;
    const int id = table->first_id + position;
    const fdl_field *field = &chunk->sample->op->schema.fields[id];
    const fdl_column *column = &field->column;
    const found_values found = {
        field->fixed ? fdl_columns_write(chunk, id, NULL) : new_by_row(chunk, sizeof(fdl_string)),
        field->fixed ? field->size : sizeof(fdl_string),
        fdl_column_varying(column) ? new_by_row(chunk, column->ndim * sizeof(int64_t)) : NULL};
    FDL_TRY(chunk->sample->failure);

    int64_t first = 0;
    for (const fdl_arrow_rows *piece = self->pieces; first < chunk->count;
         first += piece++->count) {
        const int64_t left_count =
            fdl_arrow_cells_read(&table->chosen.at[position], table->cells[position], piece,
                                 found.rows + (size_t)first * found.size, self->left);
        for (int64_t i = 0; i < left_count; i++)
            FDL_TRY(read_one(self, position, first + self->left[i], field->fixed, &found, error));
    }
    if (!field->fixed && !chunk->in_batch) { /* rows of one batch are held together anyway */
        self->size += total_size(column, (const fdl_string *)found.rows, chunk->count);
        FDL_TRY(fdl_columns_check_size(chunk, self->size, error));
    }
    if (!field->fixed && column->ndim == 0)
        fdl_columns_lend_strings(chunk, id, NULL, (const fdl_string *)found.rows);
    else if (!field->fixed)
        write_lists(chunk, id, column, &found);
    return FDL_OK;
}

fdl_status fdl_arrow_read_chunk(const arrow *self, fdl_columns *chunk, fdl_error *error)
{
    const size_t most_pieces = (size_t)chunk->count / MIN_ADJACENT_ROWS + 2;
    reading rows = {self,
                    chunk,
                    self->parts,
                    new_by_row(chunk, sizeof(int64_t)),
                    fdl_columns_scratch(chunk, most_pieces * sizeof(fdl_arrow_rows)),
                    .left = new_by_row(chunk, sizeof(int64_t))};
    FDL_TRY(chunk->sample->failure);
    find_pieces(&rows);
    for (int i = 0; i < self->chosen.count; i++) {
        if (self->cells[i])
            FDL_TRY(write_column(&rows, i, error));
    }
    return FDL_OK;
}

void fdl_arrow_find_cells(arrow *self)
{
    for (int i = 0; self->cells && i < self->chosen.count; i++) {
        for (int64_t n = 0; self->cells[i] && n < self->part_count; n++)
            self->cells[i][n] = fdl_arrow_cells_find(&self->chosen.at[i], &self->parts[n].batch,
                                                     self->parts[n].first);
    }
}

fdl_status fdl_arrow_start_chunks(arrow *self, fdl_operator *op, fdl_error *error)
{
    for (int i = 0; i < self->chosen.count; i++) {
        if (self->chosen.at[i].path && fdl_operator_needs(op, self->first_id + i)) {
            op->chunks.run = NULL;
            return FDL_OK;
        }
    }
    self->cells = fdl_arena_zeroed(&op->arena, (size_t)self->chosen.count, sizeof(void *));
    if (!self->cells)
        return fdl_fail_memory(error);
    for (int i = 0; i < self->chosen.count; i++) {
        if (fdl_operator_needs(op, self->first_id + i) &&
            !(self->cells[i] =
                  fdl_arena_zeroed(&op->arena, (size_t)self->part_count, sizeof **self->cells)))
            return fdl_fail_memory(error);
    }
    if (self->is_resident)
        fdl_arrow_find_cells(self);
    return FDL_OK;
}
