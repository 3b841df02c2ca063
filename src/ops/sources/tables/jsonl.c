/* The source `jsonl`, which reads files with one JSON object on each line. */
#include "formats/json/jsonl.h"

#include "core/error.h"
#include "formats/json/fields.h"
#include "formats/json/value.h"
#include "ops/sources/tables/columns.h"

typedef struct jsonl {
    fdl_table_source table;
    fdl_jsonl_options options;
} jsonl;

/* All rows are parsed first, and then converted one column after another. */
typedef struct converter {
    fdl_rows *rows;
    fdl_json_parser parser;
    const fdl_json_value **objects; /* of each row; NULL once the row has failed */
    const fdl_json_value **values;  /* the current column's value in each row */
    int64_t *shapes;                /* of those values */
    size_t *counts;                 /* of their elements */
    fdl_error *error;
} converter;

/* Turns bad data into a bad row, and passes any other status on. */
static fdl_status fail_row(converter *self, int64_t row, const fdl_table_column *column,
                           fdl_status status)
{
    if (status != FDL_ERROR_DATA)
        return status;
    if (column)
        fdl_table_column_prefix_error(column, status, self->error);
    fdl_rows_fail(self->rows, row, self->error);
    self->objects[row] = NULL;
    return FDL_OK;
}

static fdl_status measure_column(converter *self, const fdl_table_column *column, size_t *total)
{
    *total = 0;
    for (int64_t row = 0; row < self->rows->count; *total += self->counts[row++]) {
        const fdl_status status = fdl_json_shape(self->values[row], &column->column,
                                                 self->shapes + row * column->column.ndim,
                                                 &self->counts[row], self->error);
        FDL_TRY(fail_row(self, row, column, status));
    }
    return FDL_OK;
}

static fdl_status convert_column(converter *self, int position, const fdl_table_column *column)
{
    fdl_rows *rows = self->rows;
    const int ndim = column->column.ndim;
    const int64_t *shapes = ndim > 0 ? self->shapes : NULL;
    size_t total = (size_t)rows->count;
    fdl_json_fields_find(self->objects, rows->count, column->stored_name, self->values);
    if (ndim > 0)
        FDL_TRY(measure_column(self, column, &total));
    const bool is_string = fdl_dtype_is_string(column->column.dtype);
    const size_t element_size = fdl_dtype_size(column->column.dtype);
    void *elements = is_string ? fdl_arena_alloc(rows->scratch, total * element_size)
                               : fdl_rows_write(rows, position, shapes);
    if (!elements)
        return fdl_fail_memory(self->error);
    char *to = elements;
    for (int64_t row = 0; row < rows->count; row++) {
        const size_t count = ndim > 0 ? self->counts[row] : 1;
        if (self->objects[row]) {
            const fdl_status status =
                fdl_json_store(&self->parser, self->values[row], &column->column,
                               self->shapes + row * ndim, to, self->error);
            FDL_TRY(fail_row(self, row, column, status));
        }
        for (size_t i = 0; is_string && !self->objects[row] && i < count; i++)
            ((fdl_string *)to)[i] = (fdl_string){"", 0};
        to += count * element_size;
    }
    if (is_string && !fdl_rows_lend_strings(rows, position, shapes, elements))
        return fdl_fail_memory(self->error);
    return FDL_OK;
}

static fdl_status parse_rows(const void *state, fdl_rows *rows, fdl_error *error)
{
    const jsonl *source = state;
    const size_t count = (size_t)rows->count;
    converter self = {rows,
                      {source->options.kernels, rows->scratch},
                      fdl_arena_zeroed(rows->scratch, count, sizeof(fdl_json_value *)),
                      fdl_arena_alloc(rows->scratch, count * sizeof(fdl_json_value *)),
                      fdl_arena_alloc(rows->scratch, count * FDL_MAX_DIMS * sizeof(int64_t)),
                      fdl_arena_alloc(rows->scratch, count * sizeof(size_t)),
                      error};
    if (!self.objects || !self.values || !self.shapes || !self.counts)
        return fdl_fail_memory(error);
    for (int64_t row = 0; row < rows->count; row++) {
        if (!rows->texts[row].data)
            continue;
        const fdl_status status =
            fdl_json_parse_row(&self.parser, rows->texts[row], &self.objects[row], error);
        FDL_TRY(fail_row(&self, row, NULL, status));
    }
    for (int i = 0; i < source->table.rows.source.column_count; i++) {
        if (fdl_rows_needs(rows, i))
            FDL_TRY(convert_column(&self, i, &source->table.selected[i]));
    }
    return FDL_OK;
}

static fdl_status open_jsonl(void *state, fdl_operator *op, fdl_error *error)
{
    jsonl *self = state;
    self->options = (fdl_jsonl_options){&self->table.rows.scan, fdl_json_kernels_for(op->run->isa)};
    const fdl_format format = {"jsonl 2", (const char *const[]){".jsonl", ".ndjson", NULL},
                               .scan = fdl_jsonl_scan, .context = &self->options};
    FDL_TRY(fdl_row_source_open(&self->table.rows, format, parse_rows, op, error));
    return fdl_table_source_declare(&self->table, op, error);
}

const fdl_descriptor fdl_jsonl_op = {
    .name = "jsonl",
    .help = "Reads files with a JSON object on each line, plain or compressed. Columns: the keys "
            "and `index`, with types that hold the values of all rows. Lists are tensors, and a "
            "nested object's fields are `parent.child`.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files, or their folder."},
            {FDL_COLUMNS_PARAM},
            {FDL_TYPES_PARAM},
            {FDL_ENCODING_PARAM},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(jsonl),
    .open = open_jsonl,
    FDL_ROW_SOURCE,
};
