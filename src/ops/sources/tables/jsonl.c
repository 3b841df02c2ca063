/* The source `jsonl`, which reads files with one JSON object on each line. */
#include "formats/json/jsonl.h"

#include "core/error.h"
#include "formats/json/fields.h"
#include "formats/json/value.h"
#include "ops/sources/tables/columns.h"

/* `tensors` has a tensor for each column. Those of a bad row have no data. */
static fdl_status parse_row(const fdl_table_source *self, fdl_rows *rows, int64_t row,
                            fdl_tensor *tensors, fdl_error *error)
{
    fdl_json_parser parser = {rows->scratch};
    fdl_status status = fdl_json_parse_row(&parser, rows->texts[row], error);
    for (int i = 0; status == FDL_OK && i < self->rows.source.column_count; i++) {
        const fdl_table_column *column = &self->selected[i];
        if (fdl_rows_needs(rows, i))
            status = fdl_json_store(fdl_json_field(parser.values, column->stored_name),
                                    &column->column, rows->scratch, &tensors[i], error);
        status = fdl_table_column_prefix_error(column, status, error);
    }
    if (status != FDL_ERROR_DATA)
        return status;
    memset(tensors, 0, (size_t)self->rows.source.column_count * sizeof *tensors);
    fdl_rows_fail(rows, row, error);
    return FDL_OK;
}

/* Joins the tensors of one column, which are `stride` apart. False when out of memory. */
static bool write_column(fdl_rows *rows, int position, const fdl_column *column,
                         fdl_tensor *tensors, int64_t stride)
{
    const size_t ndim = (size_t)column->ndim, element_size = fdl_dtype_size(column->dtype);
    int64_t *shapes = fdl_arena_alloc(rows->scratch, (size_t)rows->count * ndim * sizeof *shapes);
    int64_t total = 0;
    for (int64_t row = 0; shapes && row < rows->count; row++) {
        fdl_tensor *tensor = &tensors[row * stride];
        tensor->ndim = column->ndim;
        for (size_t i = 0; i < ndim; i++)
            shapes[(size_t)row * ndim + i] = tensor->shape[i] =
                tensor->data ? tensor->shape[i] : FDL_MAX(column->shape[i], 0);
        total += fdl_tensor_count(tensor);
    }
    const bool is_string = fdl_dtype_is_string(column->dtype);
    char *values = !shapes     ? NULL
                   : is_string ? fdl_arena_zeroed(rows->scratch, (size_t)total, element_size)
                               : fdl_rows_write(rows, position, ndim > 0 ? shapes : NULL);
    char *to = values;
    for (int64_t row = 0; values && row < rows->count; row++) {
        const size_t size = (size_t)fdl_tensor_count(&tensors[row * stride]) * element_size;
        if (tensors[row * stride].data)
            memcpy(to, tensors[row * stride].data, size);
        to += size;
    }
    return values && (!is_string || fdl_rows_lend_strings(rows, position, ndim > 0 ? shapes : NULL,
                                                          (const fdl_string *)values));
}

static fdl_status parse_rows(const void *state, fdl_rows *rows, fdl_error *error)
{
    const fdl_table_source *self = state;
    const int count = self->rows.source.column_count;
    fdl_tensor *tensors =
        fdl_arena_zeroed(rows->scratch, (size_t)(rows->count * count), sizeof *tensors);
    if (!tensors)
        return fdl_fail_memory(error);
    for (int64_t row = 0; row < rows->count; row++) {
        if (rows->texts[row].data)
            FDL_TRY(parse_row(self, rows, row, tensors + row * count, error));
    }
    for (int i = 0; i < count; i++) {
        if (fdl_rows_needs(rows, i) &&
            !write_column(rows, i, &self->selected[i].column, tensors + i, count))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

static fdl_status open_jsonl(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_table_source *self = state;
    const fdl_format format = {"jsonl 2", (const char *const[]){".jsonl", ".ndjson", NULL},
                               .scan = fdl_jsonl_scan, .context = &self->rows.scan};
    FDL_TRY(fdl_row_source_open(&self->rows, format, parse_rows, op, error));
    return fdl_table_source_declare(self, op, error);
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
    .state_size = sizeof(fdl_table_source),
    .open = open_jsonl,
    FDL_ROW_SOURCE,
};
