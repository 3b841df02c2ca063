/* The source `jsonl`, which reads files with one JSON object on each line. */
#include "formats/json/jsonl.h"

#include "formats/json/fields.h"
#include "formats/json/value.h"
#include "ops/sources/tables/columns.h"

static fdl_status parse_row(const void *state, fdl_string text, fdl_read_context *context,
                            fdl_error *error)
{
    const fdl_table_source *self = state;
    fdl_json_parser parser = {context->scratch};
    fdl_status status = fdl_json_parse_unpadded_row(&parser, text, error);
    for (int i = 0; status == FDL_OK && i < self->rows.source.column_count; i++) {
        const fdl_table_column *column = &self->selected[i];
        if (fdl_read_needs_column(context, i))
            status = fdl_json_store(fdl_json_field(parser.values, column->stored_name),
                                    &column->column, context->scratch, &context->values[i], error);
        status = fdl_table_column_prefix_error(column, status, error);
    }
    return status;
}

static fdl_status open_jsonl(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_table_source *self = state;
    const fdl_format format = {"jsonl 2", (const char *const[]){".jsonl", ".ndjson", NULL},
                               .scan = fdl_jsonl_scan, .context = self->rows.encoding};
    FDL_TRY(fdl_row_source_open(&self->rows, format, parse_row, op, error));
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
